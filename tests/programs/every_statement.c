// Every kind of statement, for compilers to find fault with.
#include <flightrec.h>

RECORDER_DECLARE(net);
RECORDER(net, 8, "");
RECORDER_TWEAK_DECLARE(tw);
RECORDER_TWEAK_DEFINE(tw, 8, "")
FLIGHTREC_RECORDER(b, 8, "", FLIGHTREC_SHARED);
FLIGHTREC_RECORDER_WITHOUT_STRINGS(quiet, 8, "");
struct point {
    int x, y;
};

int main(int argc, char **argv)
{
    short small = (short)argc;
    float f = 1.5f;
    unsigned long ul = 1;
    struct point p = {1, 2};
    record(net, "bare");
    record(net, "a"
                "b");
    record(net, "%d %s %f %lu", small, argv[0], f, ul);
    record_fast(net, "%d %d %d %d %d %d", 1, 2, 3, 4, -5, (int)RECORDER_TWEAK(tw));
    record(net, "%lu", record(b, "%d", argc));
    record(net, "%lu", flightrec_order());
    RECORD_ALWAYS(net, "%s %s", FLIGHTREC_VALUE(struct point, p),
                  FLIGHTREC_ARRAY(char, argv[0], 1));
    record(quiet, "%s %d", FLIGHTREC_SECRET(argv[0]), FLIGHTREC_SECRET(small));
    flightrec_record(RECORDER_INFO(net), "%d", argc);
    {
        FLIGHTREC_SPAN(net, "outer %d", argc);
        {
            FLIGHTREC_SPAN(net, "inner");
        }
    }
    RECORD_TIMING_BEGIN(net);
    RECORD_TIMING_BEGIN(b);
    RECORD_TIMING_END(b, "a", "b", argc);
    RECORD_TIMING_END(net, "a", "b", argc);
    flightrec_logf(RECORDER_INFO(net), FLIGHTREC_LEVEL_INFO, __FILE__, __LINE__, "%d", argc);
    return 0;
}
