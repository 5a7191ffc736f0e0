// A pattern, and a name to match with it.
#include "base/pattern.h"
#include "fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    char *name = take_text(&input);
    struct frec_pattern pattern;
    bool valid = frec_pattern_compile(&pattern, (const char *)input.data, input.size);
    if (frec_pattern_matches(&pattern, name) && !valid)
        abort();
    free(name);
    return 0;
}
