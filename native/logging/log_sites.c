// Keeps formats and file names that are made at run time from filling the store.
#include "log_sites.h"
#include "../base/atomics.h"
#include "../store/common.h"
#include "../store/sites.h"

#include <string.h>

// Common to all instances, or each load of a plugin would bring new room. Relaxed:
// threads that meet at the limit pass it by one site each.
static size_t *log_room_used(void)
{
    return frec_common(FREC_PART_LOG_SITES, sizeof(size_t));
}

bool frec_log_site_fits(struct flightrec_site *site, size_t room)
{
    site->entry = frec_find_site(site);
    if (site->entry)
        return true;
    const size_t *used = log_room_used();
    size_t size = sizeof(struct frec_site) + strlen(site->format) + strlen(site->file);
    return used && FREC_LOAD(*used, RELAXED) + size < room;
}

void frec_log_site_made(const struct flightrec_site *site)
{
    const struct frec_site *entry = site->entry;
    size_t *used = log_room_used();
    if (entry && used)
        FREC_ADD(*used, sizeof *entry + entry->text_size, RELAXED);
}
