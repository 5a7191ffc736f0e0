// Gives a secret to every kind of statement. Each comment is what that record must show.
// It saves itself and prints the secret's addresses, and aborts at the end of its input.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "flightrec.h"

RECORDER(open, 128, "");
FLIGHTREC_RECORDER_WITHOUT_STRINGS(closed, 128, "");

static char word[16], format[32];
static wchar_t wide[16];
static long pin;
static int evaluated;

#define S FLIGHTREC_SECRET
#define LOG(recorder, ...) flightrec_logf(recorder, FLIGHTREC_LEVEL_NONE, NULL, 0, __VA_ARGS__)

static size_t follow(intptr_t trace, const char *spelling, char *out, size_t size, uintptr_t text)
{
    (void)trace, (void)spelling;
    return (size_t)snprintf(out, size, "%s", (const char *)text);
}

static void marked(recorder_info *to)
{
    record(open, "%s as %s", "ada", S(word));                   // ada as <withheld>
    record(open, "%+s|%.3s|%ls", S(word), S(word), S(wide));    // <withheld>|<withheld>|<withheld>
    record(open, "%ld %p %f", S(pin), S(word), S(pin));         // <withheld> <withheld> <withheld>
    record(open, "%.*s %E", 4, S(word), S(word));               // <withheld> <withheld>
    record(open, "[%12s]", S(FLIGHTREC_VALUE(char[16], word))); // [  <withheld>]
    record_fast(open, "%s %d", S(evaluated++), 5);              // <withheld> 5
    LOG(to, "%.2s %d", S(word), 6);                             // <withheld> 6
    LOG(to, "%.2s %Lg", S(word), 7.0L);                         // <withheld> 7
    flightrec_log_text(to, FLIGHTREC_LEVEL_NONE, NULL, 0, S(word), 4000); // <withheld>
}

// One site serves both kinds of recorder.
static void either(recorder_info *to, const char *text)
{
    flightrec_record(to, "%s and %+s", text, text);
}

static void unmarked(recorder_info *to)
{
    flightrec_record(to, "%s has %d, %s", word, 3, (char *)NULL);   // <withheld> has 3, <NULL>
    flightrec_record(to, "%+s", word);                              // <withheld>
    flightrec_record(to, "%ls %.4s", wide, word);                   // <withheld> <withheld>
    flightrec_record(to, "%1$s %1$p", word);                        // <withheld> <withheld>
    flightrec_record(to, "%s %E", (uintptr_t)word, word);           // <withheld> <withheld>
    flightrec_record(to, "%s", FLIGHTREC_VALUE(char[16], word));    // <withheld>
    flightrec_record(to, "%d%d%d%d%d %s", 1, 2, 3, 4, 5, word);     // 12345 <withheld>
    either(to, word);                                               // <withheld> and <withheld>
    LOG(to, "%s has %d", word, 4);                                  // <withheld> has 4
    LOG(to, "%s %Lg", word, 1.0L);                                  // <withheld>
    LOG(to, format, 1);                                             // <withheld>
    flightrec_log_text(to, FLIGHTREC_LEVEL_NONE, NULL, 0, word, 9); // <withheld>
}

int main(int count, char **words)
{
    strcpy(word, getenv("WORD"));
    mbstowcs(wide, word, 16);
    memcpy(&pin, word, sizeof pin);
    snprintf(format, sizeof format, "%s %%d", word);
    recorder_configure_type('E', follow);
    recorder_info *made = flightrec_create_without_strings("made", 128, "", FLIGHTREC_SHARED);
    flightrec_record_counters(made, "");
    recorder_trace_set(getenv("SPEC"));
    for (int turn = 0; turn < 2; turn++) { // a statement's second record takes a faster way
        either(RECORDER_INFO(open), "plain");
        marked(RECORDER_INFO(open));
        unmarked(RECORDER_INFO(closed));
        unmarked(made);
    }
    if (count > 1) { // by the library in that plugin
        unsigned (*dump)(const char *) = dlsym(dlopen(words[1], RTLD_NOW), "recorder_dump_for");
        return dump("open|closed|made") == 0;
    }
    flightrec_save("own.frec");
    flightrec_dump_tail(1, "open|closed|made", 1000);
    printf("at %p %p ready\n", (void *)word, (void *)wide);
    fflush(stdout);
    while (getchar() != EOF)
        ;
    if (evaluated == 2)
        abort();
    return 1;
}
