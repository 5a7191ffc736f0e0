// Copies each record statement into the store at its first use, so that a core is enough.
// Equal statements share an entry: a plugin that is loaded again and again adds nothing.
#include "sites.h"
#include "../base/atomics.h"
#include "../base/unwatched.h"
#include "../include/flightrec.h"
#include "arena.h"
#include "common.h"
#include "incident_rules.h"
#include "layout.h"
#include "store_users.h"
#include "withheld.h"

#include <string.h>

enum { SITE_BUCKETS = 1024, SITE_TEXTS = 5 + 2 * FREC_MAX_ARGS };

struct site_index {
    struct frec_site *buckets[SITE_BUCKETS];
};

struct site_texts {
    const char *text[SITE_TEXTS];
    size_t length[SITE_TEXTS];
    unsigned count;
    unsigned marked; // a bit for each argument that is FLIGHTREC_SECRET
    uint8_t mark;
};

static void add_site_text(struct site_texts *texts, const char *text)
{
    texts->text[texts->count] = text ? text : "";
    texts->length[texts->count++] = text ? strlen(text) : 0;
}

static void add_site_format(struct site_texts *texts, const char *format)
{
    add_site_text(texts, format);
    size_t *length = &texts->length[texts->count - 1];
    if (*length && format[*length - 1] == '\n')
        --*length;
}

static void add_blob_types(struct site_texts *texts, const struct flightrec_site *site,
                           const uint64_t *args, bool of_object)
{
    for (unsigned i = 0; i < site->arg_count; i++) {
        if (((site->kinds >> (4 * i)) & 15) != FLIGHTREC_KIND_BLOB)
            continue;
        const struct flightrec_blob *blob = args ? (const void *)(uintptr_t)args[i] : NULL;
        add_site_text(texts, !blob ? NULL : of_object ? blob->object_type : blob->type_name);
    }
}

// A log call's site is looked up without its arguments, and copies all its strings anyway.
static unsigned marked_arguments(const struct flightrec_site *site, const uint64_t *args)
{
    unsigned marked = 0;
    for (unsigned i = 0; args && !(site->flags & FLIGHTREC_SITE_WHOLE) && i < site->arg_count; i++)
        if ((site->kinds >> (4 * i) & 15) == FLIGHTREC_KIND_POINTER &&
            args[i] == (uintptr_t)frec_withheld_text)
            marked |= 1U << i;
    return marked;
}

static void gather_texts(struct site_texts *texts, const struct flightrec_site *site,
                         const uint64_t *args)
{
    const char *format = site->format ? site->format : "";
    texts->count = 0;
    texts->marked = marked_arguments(site, args);
    bool marked = *format == '>' || *format == '<' || *format == '=';
    texts->mark = marked && !(site->flags & FLIGHTREC_SITE_LITERAL) ? (uint8_t)*format++ : 0;
    add_site_format(texts, format);
    add_site_text(texts, site->file);
    add_site_text(texts, site->function);
    add_blob_types(texts, site, args, false);
    if (site->kinds >> FLIGHTREC_TYPED_SHIFT_ & 1)
        add_blob_types(texts, site, args, true);
    if (site->flags & FLIGHTREC_SITE_BRACES) {
        const char *braces = format + strlen(format) + 1;
        add_site_format(texts, braces);
        add_site_text(texts, braces + strlen(braces) + 1);
    }
}

// The first release compares no traits, but it does compare hashes, which they change.
static uint32_t hash_site(const struct site_texts *texts, const struct flightrec_site *site)
{
    uint32_t hash = (uint32_t)site->line + (site->flags & FREC_SITE_TRAITS) + (texts->marked << 20);
    // Log calls may differ in nothing but their file, which the first release leaves out.
    unsigned hashed = site->flags & FLIGHTREC_SITE_WHOLE ? 2 : 1;
    for (unsigned text = 0; text < hashed; text++)
        for (size_t i = 0; i < texts->length[text]; i++)
            hash = hash * 31 + (unsigned char)texts->text[text][i];
    return hash;
}

static bool is_same_site(const struct frec_site *entry, const struct flightrec_site *site,
                         const struct site_texts *texts)
{
    if (entry->line != site->line || entry->kinds != site->kinds ||
        entry->arg_count != site->arg_count || entry->mark != texts->mark ||
        ((entry->flags ^ site->flags) & FREC_SITE_TRAITS) || (entry->flags & FREC_SITE_TWIN))
        return false;
    const char *stored = entry->text;
    for (unsigned i = 0; i < texts->count; stored += texts->length[i++] + 1)
        if (strncmp(stored, texts->text[i], texts->length[i]) != 0 || stored[texts->length[i]])
            return false;
    return true;
}

static bool number_site(struct frec_store *store, struct frec_site *entry)
{
    entry->number = FREC_ADD(store->site_count, 1, RELAXED) + 1;
    if (entry->number > FREC_SITE_NUMBER)
        return false;
    struct frec_site_page **place = &store->site_pages[entry->number / FREC_SITE_PAGE].page;
    struct frec_site_page *page = FREC_LOAD(*place, ACQUIRE);
    if (!page) {
        struct frec_site_page *made = frec_allocate(sizeof *made);
        if (!made)
            return false;
        page = FREC_SWAP_IF(*place, page, made) ? made : page;
    }
    // Pairs with the acquire in frec_site_numbered.
    FREC_STORE(page->entries[entry->number % FREC_SITE_PAGE].site, entry, RELEASE);
    return true;
}

static struct frec_site *new_site(const struct flightrec_site *site, const struct site_texts *texts,
                                  uint32_t hash)
{
    struct frec_store *store = frec_store();
    size_t text_size = 0;
    for (unsigned i = 0; i < texts->count; i++)
        text_size += texts->length[i] + 1;
    if (FREC_LOAD(store->site_count, RELAXED) >= FREC_SITE_NUMBER)
        return NULL;
    struct frec_site *entry = frec_allocate(sizeof *entry + text_size);
    if (!entry)
        return NULL;
    entry->kinds = site->kinds;
    entry->line = (uint32_t)site->line;
    entry->text_size = (uint32_t)text_size;
    entry->arg_count = (uint8_t)site->arg_count;
    entry->mark = texts->mark;
    entry->flags = site->flags & FREC_SITE_TRAITS;
    entry->flags |= frec_rule_flags_of_site(entry);
    entry->hash = hash;
    char *next = entry->text;
    frec_begin_unwatched();
    for (unsigned i = 0; i < texts->count; next += texts->length[i++] + 1)
        memcpy(next, texts->text[i], texts->length[i]);
    frec_plan_site(entry, texts->marked);
    frec_end_unwatched();
    return number_site(store, entry) ? entry : NULL;
}

int32_t frec_shortcut_for(const struct frec_site *entry)
{
    if ((entry->flags & (FREC_SITE_ERRNO | FREC_SITE_ENDS_IN_STRING | FREC_SITE_IS_INCIDENT)) ||
        entry->mark)
        return 0;
    if (!entry->copied)
        return (int32_t)entry->number;
    unsigned index = (unsigned)__builtin_ctz(entry->copied);
    if (entry->copied != 1U << index || index >= FREC_SLOT_ARGS || entry->wide ||
        entry->precision[index] != -1 || frec_kind(entry, index) != FLIGHTREC_KIND_POINTER)
        return 0;
    return INT32_MIN | (int32_t)(index << FREC_SHORTCUT_STRING_SHIFT | entry->number);
}

static struct frec_site *look_up_site(struct site_index *index, const struct flightrec_site *site,
                                      const struct site_texts *texts, uint32_t hash)
{
    // Pairs with the push in frec_register_site.
    struct frec_site *entry = FREC_LOAD(index->buckets[hash % SITE_BUCKETS], ACQUIRE);
    while (entry && (entry->hash != hash || !is_same_site(entry, site, texts)))
        entry = entry->same_hash;
    return entry;
}

const struct frec_site *frec_find_site(const struct flightrec_site *site)
{
    struct site_index *index = frec_common(FREC_PART_SITES, sizeof *index);
    struct site_texts texts;
    gather_texts(&texts, site, NULL);
    return index ? look_up_site(index, site, &texts, hash_site(&texts, site)) : NULL;
}

const struct frec_site *frec_register_site(struct flightrec_site *site, const uint64_t *args)
{
    const struct frec_site *known = FREC_LOAD(site->entry, ACQUIRE);
    if (known)
        return known;
    struct site_index *index = frec_common(FREC_PART_SITES, sizeof *index);
    if (!index || site->arg_count > FREC_MAX_ARGS)
        return NULL;
    struct site_texts texts;
    gather_texts(&texts, site, args);
    uint32_t hash = hash_site(&texts, site);
    struct frec_site *entry = look_up_site(index, site, &texts, hash);
    if (!entry) {
        entry = new_site(site, &texts, hash);
        if (!entry)
            return NULL;
        FREC_PUSH(index->buckets[hash % SITE_BUCKETS], entry, same_hash);
    }
    // Both pair with the acquires in recorder.c.
    FREC_STORE(site->entry, entry, RELEASE);
    if (!(site->flags & FLIGHTREC_SITE_NOTE))
        FREC_STORE(site->shortcut, frec_shortcut_for(entry), RELEASE);
    return entry;
}

bool flightrec_site_for(const char *format, const char *file, unsigned line, const char *function,
                        unsigned arg_count, uint64_t kinds, unsigned flags,
                        struct flightrec_site *out)
{
    *out = (struct flightrec_site){
        0, (uint16_t)flags, (uint16_t)arg_count, kinds, format, file, function, line, NULL};
    if (!frec_control() || !frec_enter_store())
        return false;
    bool registered = frec_register_site(out, NULL) != NULL;
    frec_leave_store();
    return registered;
}

const struct frec_site *frec_site_numbered(uint32_t number)
{
    if (number > FREC_SITE_NUMBER)
        return NULL;
    const struct frec_site_page *page =
        FREC_LOAD(frec_store()->site_pages[number / FREC_SITE_PAGE].page, ACQUIRE);
    return page ? FREC_LOAD(page->entries[number % FREC_SITE_PAGE].site, ACQUIRE) : NULL;
}

enum flightrec_level frec_site_level(const struct frec_site *site)
{
    return (enum flightrec_level)(site->flags >> FLIGHTREC_SITE_LEVEL_SHIFT & 7);
}

static const char *site_text(const struct frec_site *site, unsigned position)
{
    const char *text = site->text;
    while (position--)
        text += strlen(text) + 1;
    return text;
}

const char *frec_site_file(const struct frec_site *site)
{
    return site_text(site, 1);
}

const char *frec_site_function(const struct frec_site *site)
{
    return site_text(site, 2);
}

const char *frec_site_braces(const struct frec_site *site)
{
    if (!(site->flags & FLIGHTREC_SITE_BRACES))
        return NULL;
    unsigned position = 3;
    for (unsigned i = 0; i < site->arg_count; i++)
        position += frec_kind(site, i) == FLIGHTREC_KIND_BLOB ? 2 : 0;
    return site_text(site, position);
}

// It has no blobs, and so none of their types among its texts.
static struct frec_site *new_twin(const struct frec_site *site, uint32_t hash)
{
    const char *braces = frec_site_braces(site);
    size_t head = (size_t)(site_text(site, 3) - site->text);
    size_t tail = braces ? site->text_size - (size_t)(braces - site->text) : 0;
    if (FREC_LOAD(frec_store()->site_count, RELAXED) >= FREC_SITE_NUMBER)
        return NULL;
    struct frec_site *twin = frec_allocate(sizeof *twin + head + tail);
    if (!twin)
        return NULL;
    frec_begin_unwatched();
    memcpy(&twin->kinds, &site->kinds,
           offsetof(struct frec_site, text) - offsetof(struct frec_site, kinds) + head);
    if (braces)
        memcpy(twin->text + head, braces, tail);
    twin->text_size = (uint32_t)(head + tail);
    twin->flags |= FREC_SITE_TWIN;
    twin->hash = hash;
    frec_plan_without_strings(twin);
    frec_end_unwatched();
    return number_site(frec_store(), twin) ? twin : NULL;
}

const struct frec_site *frec_site_without_strings(const struct frec_site *site)
{
    if (!site->arg_count)
        return site;
    struct site_index *index = frec_common(FREC_PART_SITES, sizeof *index);
    const uint32_t hash = site->number;
    // Pairs with the push below.
    struct frec_site *twin = FREC_LOAD(index->buckets[hash % SITE_BUCKETS], ACQUIRE);
    while (twin && (twin->hash != hash || !(twin->flags & FREC_SITE_TWIN)))
        twin = twin->same_hash;
    if (!twin && (twin = new_twin(site, hash)))
        FREC_PUSH(index->buckets[hash % SITE_BUCKETS], twin, same_hash);
    return twin;
}
