import pytest

from support.processes import command_directory


@pytest.fixture(scope="module")
def streamer(module_lab):
    return module_lab.compile("streamer.c", flags=["-O2"])


@pytest.fixture
def start(lab, streamer):
    """Starts the streamer. `do` runs commands to their end, and `ring` is its ring file."""

    def started(*, ring_file=True, program=streamer, **env):
        running = lab.start(program, env={"FLIGHTREC_DIR": "rings" if ring_file else None, **env})

        def do(*commands):
            for command in commands:
                running.send(command + "\n")
                running.wait_for("done")

        running.do = do
        running.ring = lab.directory / "rings" / f"{program.name}.{running.pid}.ring"
        return running

    return started


@pytest.fixture
def background(lab):
    """Starts `flightrec` with these arguments."""
    return lambda *args: lab.start(command_directory() / "flightrec", *args, ready=None)


@pytest.fixture(scope="module")
def stepping_clock(module_lab):
    """To preload: the wall clock is an hour behind while the file STEP_FILE exists."""
    source = """
        #include <stdlib.h>
        #include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>
        int clock_gettime(clockid_t clock, struct timespec *now) {
            static const char *path;
            int result = (int)syscall(SYS_clock_gettime, clock, now);
            if (clock == CLOCK_REALTIME && (path || (path = getenv("STEP_FILE"))))
                now->tv_sec -= access(path, F_OK) ? 0 : 3600;
            return result;
        }"""
    return module_lab.compile(source, plugin=True, link=None)
