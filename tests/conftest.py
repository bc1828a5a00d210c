import logging
import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # The tests run in two processes.

from pathlib import Path

import pytest
from hypothesis import settings
from released import Released
from windows import windows_rule

import morphogen
from morphogen.cli import main

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["MORPHOGEN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def windows():
    """Nothing that is open or mapped may be renamed, replaced or deleted, as on Windows."""
    with windows_rule():
        yield


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The first release, and folders of format version 1 that it wrote."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    (shared / "released").mkdir(exist_ok=True)
    return Released(shared / "released")


@pytest.fixture(scope="session")
def real_data():
    """The four public sets, where they lie beside the checkout."""
    folder = Path(os.environ.get("MORPHOGEN_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip("The public data sets are not here.")
    return folder


@pytest.fixture(scope="session")
def embryos(tmp_path_factory, own_cache):
    from morphogen.commands.demo import write_simulated

    folder = tmp_path_factory.mktemp("data") / "embryos"
    write_simulated(folder, sequences=24, frames=8)
    return folder


@pytest.fixture(scope="session")
def run(tmp_path_factory, embryos):
    return morphogen.train(embryos, tmp_path_factory.mktemp("runs") / "run", steps=6, batch=2)


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process; returns its exit status, output and errors."""

    def call(*arguments):
        log = logging.getLogger("morphogen")
        try:
            with pytest.raises(SystemExit) as stopped:
                main(list(map(str, arguments)))
        finally:
            log.handlers, log.propagate, logging.raiseExceptions = [], True, True
            log.setLevel(logging.NOTSET)
        return stopped.value.code, *capsys.readouterr()

    return call
