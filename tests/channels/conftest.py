import pytest


@pytest.fixture
def share(lab):
    """Where this test's programs export to."""
    return lab.directory / "share"


@pytest.fixture(scope="module")
def pump(module_lab):
    return module_lab.compile("pump.c")
