#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "incident_setup.h"
#include "../base/amounts.h"
#include "../base/directories.h"
#include "../base/manners.h"
#include "../base/memory.h"
#include "../slow_path/incidents.h"
#include "../slow_path/span_times.h"
#include "../store/arena.h"
#include "../store/common.h"
#include "../store/freeze.h"
#include "../store/image_file.h"
#include "../store/incident_rules.h"
#include "../store/layout.h"
#include "../store/ring_file.h"
#include "incident_saver.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef RECORDER_STANDALONE
enum { INCIDENTS_LIMIT = 256 << 20, INCIDENTS_INTERVAL_NS = 1000000000 };

struct incident_state {
    struct frec_alarm alarm;
    struct frec_saver saver;
    struct frec_rules rules;
    struct frec_span_times *span_times;
    struct frec_freeze freeze;
    char directory[FREC_PATH_SIZE - FREC_RING_NAME_ROOM];
};

struct incident_part {
    bool is_decided;
    struct incident_state *state; // null if no incident is saved
};

static bool has_span_rule(const struct frec_rules *rules)
{
    for (unsigned i = 0; i < rules->count; i++)
        if (rules->list[i].kind == FREC_RULE_SPAN)
            return true;
    return false;
}

static int incident_directory_error(const char *directory)
{
    struct stat64 status;
    if (stat64(directory, &status) != 0 || access(directory, W_OK) != 0)
        return errno;
    return S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
}

// Returns 0 or an errno.
static int make_incident_state(struct incident_state *state, const char *directory,
                               const char *rules)
{
    struct frec_incidents *incidents = frec_allocate(sizeof *incidents);
    int error = frec_choose_directory(state->directory, sizeof state->directory, directory);
    if (error || !incidents || !(incidents->directory = frec_keep_text(state->directory)))
        return error ? error : ENOMEM;
    if (rules && frec_parse_rules(&state->rules, rules))
        incidents->rules = frec_keep_text(rules);
    if (has_span_rule(&state->rules) && !(state->span_times = frec_make_span_times(&state->rules)))
        return ENOMEM;
    incidents->limit = INCIDENTS_LIMIT;
    frec_size_from_environment("FLIGHTREC_INCIDENTS_LIMIT", &incidents->limit);
    state->saver.interval_ns = INCIDENTS_INTERVAL_NS;
    frec_duration_from_environment("FLIGHTREC_INCIDENTS_INTERVAL", &state->saver.interval_ns);
    frec_freeze = &state->freeze;
    frec_freeze->control = frec_control();
    for (const struct frec_chunk *chunk = frec_chunks(); chunk; chunk = chunk->next)
        frec_make_preserving_room(chunk->holds_rings ? (size_t)chunk->size : 0);
    frec_store()->incidents = incidents;
    // It may be there by the time that it is needed.
    if ((state->saver.told_error = incident_directory_error(state->directory))) {
        frec_complain("no incident can be saved in ", state->directory, ": ",
                      frec_file_trouble(state->saver.told_error), NULL);
    }
    return 0;
}

static struct incident_state *decide_on_incidents(void)
{
    const char *directory = frec_getenv("FLIGHTREC_INCIDENTS");
    const char *rules = frec_getenv("FLIGHTREC_SAVE_ON");
    if (!directory || !*directory) {
        if (rules && *rules)
            frec_complain("FLIGHTREC_SAVE_ON saves nothing until FLIGHTREC_INCIDENTS names a "
                          "directory",
                          NULL);
        return NULL;
    }
    struct incident_state *state = frec_map_sparse(sizeof *state);
    int error = state ? make_incident_state(state, directory, rules) : ENOMEM;
    if (error)
        frec_complain("no incident will be saved in ", directory, ": ", frec_file_trouble(error),
                      NULL);
    return error ? NULL : state;
}

void frec_set_up_incidents(void)
{
    struct incident_part *part = frec_common(FREC_PART_INCIDENTS, sizeof *part);
    if (part && !part->is_decided) {
        part->is_decided = true;
        part->state = decide_on_incidents();
    }
    struct incident_state *state = part ? part->state : NULL;
    if (!state)
        return;
    frec_freeze = &state->freeze;
    frec_span_times = state->span_times;
    frec_rules = &state->rules;
    frec_alarm = &state->alarm;
    frec_saver = &state->saver;
}
#endif
