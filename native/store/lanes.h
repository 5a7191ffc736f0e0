// Which lane a thread writes to, as its recorder's scheme has it.
#ifndef FLIGHTREC_LANES_H
#define FLIGHTREC_LANES_H

#include "../base/atomics.h"
#include "../include/flightrec.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

// Newest first. The acquire pairs with the swap in frec_add_recorder.
#define FREC_FOR_EACH_RECORDER(recorder, store)                                                    \
    for (struct frec_recorder *recorder = FREC_LOAD((store)->recorders, ACQUIRE); recorder;        \
         recorder = recorder->next)

// For frec_recorder's `lanes` and `shared_lane`. The acquire pairs with the swap that adds a lane.
#define FREC_FOR_EACH_LANE(lane, list)                                                             \
    for (struct frec_lane *lane = FREC_LOAD(list, ACQUIRE); lane; lane = lane->next)

// An owned lane, with thread->writing set to it; or null, and the record goes to the shared lane.
struct frec_lane *frec_enter_lane(struct frec_thread *thread, recorder_info *info,
                                  struct frec_recorder *recorder);
struct frec_lane *frec_shared_lane(struct frec_recorder *recorder);
// How many it has now, with one more for a shared lane that is about to be made.
size_t frec_lanes_at_most(const struct frec_recorder *recorder);
// Gives a recorder the lane that its first record would make.
void frec_prepare_lane(struct frec_recorder *recorder);
void frec_fault_in_lane(const struct frec_recorder *recorder);
void frec_take_thread_lane(struct frec_thread *thread, struct frec_recorder *recorder);
// The bytes of a lane's slots and copies; 0 if there can be no such lane.
size_t frec_ring_size(const struct frec_recorder *recorder, bool shared);
// From now on, records go to lanes with that much room for strings. One caller at a time. Returns
// 0, or an errno with nothing changed.
int frec_widen_lanes(struct frec_recorder *recorder, size_t bytes);
// Leaves the lane of a record that will not go on. False if that has to be tried again later.
bool frec_abandon_lane(struct frec_thread *thread);
// Sends the recorder's next records down the slow path.
void frec_cool_lanes(struct frec_recorder *recorder);
// Only while no thread writes:
void frec_empty_lanes(struct frec_recorder *recorder);
void frec_lanes_forked(struct frec_recorder *recorder);

#pragma GCC visibility pop

#endif
