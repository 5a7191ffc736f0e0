// What the sinks for logging libraries have in common. Programs include those, not this file.
#ifndef FLIGHTREC_SINK_HPP
#define FLIGHTREC_SINK_HPP

#include "flightrec.h"

namespace flightrec
{
namespace detail
{

// Room for a line of the usual length in each record, and for the longest text in the least of
// recorders. If there is no memory for it, the recorder goes on with the room that it has.
inline recorder_info *with_room_for_messages(recorder_info *recorder)
{
    const size_t per_message = 256, least = size_t(2) * FLIGHTREC_LONGEST_TEXT, most = 1 << 30;
    if (recorder) {
        size_t size = recorder->ring.size;
        size_t bytes = size < most / per_message ? size * per_message : most;
        flightrec_reserve_strings(recorder, bytes < least ? least : bytes);
    }
    return recorder;
}

} // namespace detail
} // namespace flightrec

#endif
