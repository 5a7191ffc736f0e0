from types import SimpleNamespace

import pytest

from support import Lab


@pytest.fixture(scope="package")
def story(tmp_path_factory):
    """tests/programs/story.c, its core, and the lines of its own recorder_dump()."""
    with Lab(tmp_path_factory.mktemp("story")) as lab:
        program = lab.compile("story.c", name="story")
        core, died = lab.crash(program, "crash")
        yield SimpleNamespace(program=program, core=core, own_lines=died.stderr.splitlines())


@pytest.fixture
def shell(capfd, monkeypatch):
    """Runs the `flightrec` command in this process, which is much quicker than starting it."""
    from flightrec.shell.main import main
    from support.processes import Result

    monkeypatch.delenv("FLIGHTREC_TIMEZONE", raising=False)

    def run(*words, check=True):
        capfd.readouterr()
        status = main([str(word) for word in words])
        result = Result(*capfd.readouterr(), status, str(words))
        return result.check() if check else result

    return run
