"""The code at a call site, and the time to start."""

from harness import Row

SITES = 100
RECORDERS = 300
STARTUP = """
#include <stdio.h>
#include <time.h>
#include "recorder.h"
static struct timespec first, last;
static void before_constructors(void) {
    clock_gettime(CLOCK_MONOTONIC, &first); // binds the symbol and faults in the vDSO
    clock_gettime(CLOCK_MONOTONIC, &first);
}
__attribute__((section(".preinit_array"), used)) static void (*hook)(void) = before_constructors;
%s
int main(void) {
    clock_gettime(CLOCK_MONOTONIC, &last);
    int count = 0;
    for (recorder_info *info = recorder_list(); info; info = info->next)
        count += *info->name == 'R';
    double taken = (last.tv_sec - first.tv_sec) * 1e6 + (last.tv_nsec - first.tv_nsec) / 1e3;
    printf("%%d %%f", count, taken);
}"""


def bytes_at_a_site(lab, compiler):
    statements = "".join(f'record(MAIN, "{n}: %ld %ld", a, b);' for n in range(SITES))
    source = f"""#include "recorder.h"
        RECORDER(MAIN, 8, ""); void sites(long a, long b) {{ {statements} }} int main(void) {{}}"""
    symbols = lab.run("nm", "-S", lab.compile(source, flags=["-O2"], compiler=compiler)).lines
    (size,) = (int(line.split()[1], 16) for line in symbols if line.endswith(" T sites"))
    return size / SITES


def run(bench):
    lab = bench.lab
    bench.compare(
        "Code at a call site, two integers",
        "bytes",
        *(Row(name, lambda c=name: bytes_at_a_site(lab, c), most=48) for name in ("gcc", "clang")),
        rounds=1,
    )
    recorders = "".join(f'RECORDER(R{n}, 128, "What part {n} does");' for n in range(RECORDERS))
    program = lab.compile(STARTUP % recorders, flags=["-O2"])

    def start():
        count, microseconds = lab.run(program).stdout.split()
        assert int(count) == RECORDERS
        return float(microseconds)

    bench.compare("Start-up", "µs", Row(f"{RECORDERS} recorders", start, most=200))
