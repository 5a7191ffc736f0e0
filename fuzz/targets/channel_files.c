// A channel file: first as a viewer opens it, then laid over the file of a program that exports.
#include <fcntl.h>
#include <unistd.h>

#include "fuzzer.h"
#include "recorder.h"

enum { SAMPLES = 16 };

static void write_file(const char *path, int flags, const uint8_t *data, size_t size, off_t from)
{
    int file = open(path, O_WRONLY | O_CREAT | flags, 0600);
    if (file < 0 || pwrite(file, data + from, size - (size_t)from, from) < 0)
        abort();
    close(file);
}

static void view(recorder_chans_p set)
{
    for (recorder_chan_p channel = NULL; (channel = recorder_chan_find(set, ".*", channel));) {
        recorder_data samples[2 * SAMPLES];
        ringidx_t cursor = 0;
        free(strdup(recorder_chan_description(channel)));
        free(strdup(recorder_chan_unit(channel)));
        if (recorder_chan_readable(channel, &cursor) > recorder_chan_size(channel) ||
            recorder_chan_read(channel, samples, SAMPLES, &cursor) > SAMPLES ||
            recorder_chan_read(channel, samples, SAMPLES, NULL) > SAMPLES)
            abort();
    }
    recorder_chans_configure(set, "MAIN=1");
    recorder_chans_close(set);
}

static recorder_chan_p add_channel(recorder_chans_p set)
{
    recorder_data limit = {0};
    return recorder_chan_new(set, RECORDER_SIGNED, 8, "name", "", "", limit, limit);
}

static void export_under(const uint8_t *data, size_t size)
{
    enum { IDENTITY_BYTES = 12 }; // with these changed, the program only lets go of the file
    recorder_chans_p set = recorder_chans_new("exported");
    recorder_chan_p first = add_channel(set), second = add_channel(set);
    write_file("exported", 0, data, size, size > IDENTITY_BYTES ? IDENTITY_BYTES : 0);
    recorder_chan_write(second, (recorder_data[2 * SAMPLES]){{0}}, SAMPLES);
    add_channel(set);
    recorder_chan_delete(first);
    recorder_chans_delete(set);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    limit_files();
    write_file("viewed", O_TRUNC, data, size, 0);
    recorder_chans_p set = recorder_chans_open("viewed");
    if (set)
        view(set);
    export_under(data, size);
    return 0;
}
