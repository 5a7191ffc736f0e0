// Hides a stretch of this thread's accesses from ThreadSanitizer, if the program has it. It sees
// our calls of libc even where it does not see our atomics, and it cannot know that a reader
// checks afterwards what it has copied. No cancellation point may lie in such a stretch.
#ifndef FLIGHTREC_UNWATCHED_H
#define FLIGHTREC_UNWATCHED_H

// In spite of their names, these cover reads too.
__attribute__((weak, visibility("default"))) void AnnotateIgnoreWritesBegin(const char *, int);
__attribute__((weak, visibility("default"))) void AnnotateIgnoreWritesEnd(const char *, int);

static inline void frec_begin_unwatched(void)
{
    if (AnnotateIgnoreWritesBegin)
        AnnotateIgnoreWritesBegin("", 0);
}

static inline void frec_end_unwatched(void)
{
    if (AnnotateIgnoreWritesEnd)
        AnnotateIgnoreWritesEnd("", 0);
}

#endif
