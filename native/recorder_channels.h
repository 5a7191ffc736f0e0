// Channels, with the interface of c3d/recorder. Programs include recorder.h, not this file.
#ifndef RECORDER_CHANNELS_H
#define RECORDER_CHANNELS_H

#define RECORDER_CHAN_VERSION 0x010200
#define RECORDER_EXPORT_SIZE 2048

#endif
