// Checks a home-made sine against the C library's, and logs each verdict with the time of day.
// One of the arguments fails. docs/guides/log-line.md goes from its line to the failing call.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#include "recorder.h"

RECORDER(checks, 256, "Comparisons with sin()");

static const float two_pi = 6.2831853F;

static float quick_sine(float x)
{
    x -= two_pi * floorf(x / two_pi + 0.5F); // loses all precision when x is large
    float term = x;
    float sum = x;
    for (int n = 2; n < 20; n += 2) {
        term *= -x * x / (float)(n * (n + 1));
        sum += term;
    }
    return sum;
}

static void log_verdict(const char *verdict, float x, float error)
{
    struct timespec now;
    struct tm fields;
    timespec_get(&now, TIME_UTC);
    gmtime_r(&now.tv_sec, &fields);
    printf("[%02d:%02d:%02d.%06ld] %s x=%g error=%.4f\n", fields.tm_hour, fields.tm_min,
           fields.tm_sec, now.tv_nsec / 1000, verdict, x, error);
}

static int check(float x)
{
    float error = fabsf(quick_sine(x) - sinf(x));
    const char *verdict = error < 0.001F ? "pass" : "fail";
    record(checks, "%s x=%g error=%.4f", verdict, x, error);
    log_verdict(verdict, x, error);
    return error >= 0.001F;
}

static int summarise(int failures)
{
    printf("%d failed\n", failures);
    return failures != 0;
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    uint32_t random = 1;
    int failures = 0;
    for (int i = 0; i < 40; i++) {
        random = random * 1664525U + 1013904223U;
        float scale = i == 28 ? 1.0F : 1e-7F;
        failures += check((float)random * scale);
    }
    return summarise(failures);
}
