"""The first release, run from git history, to test against folders that it really wrote."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from filelock import FileLock

COMMIT = "2e7f1ce"
REPOSITORY = Path(__file__).parents[1]


class Released:
    """Each folder is made on first use and shared by all tests. Copy one before changing it."""

    def __init__(self, home):
        self.home = home
        self.source = self._once("source", _extract) / "src"

    def python(self, code, *arguments):
        """Run code with that release as `morphogen`, and return what it printed."""
        environment = os.environ | {
            "PYTHONPATH": str(self.source),
            "MORPHOGEN_CACHE": str(self.home / "cache"),
        }
        command = [sys.executable, "-c", code, *map(str, arguments)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def command(self, *arguments):
        """Run that release's command line."""
        return self.python("from morphogen.cli import main; main()", *arguments)

    def made(self, name, code):
        """The shared path `name`. `code` writes it as `out`, and may read `embryos`."""
        embryos = self.embryos
        start = "import sys, pathlib, morphogen\nout, embryos = map(pathlib.Path, sys.argv[1:])\n"
        return self._once(name, lambda out: self.python(start + code, out, embryos))

    @property
    def embryos(self):
        """24 simulated embryos of 8 frames, as raw files with stages and grades."""
        code = (
            "import sys, pathlib; from morphogen.commands.demo import write_simulated\n"
            "write_simulated(pathlib.Path(sys.argv[1]), sequences=24, frames=8)"
        )
        return self._once("embryos", lambda out: self.python(code, out))

    @property
    def prepared(self):
        return self.made("prepared", "morphogen.prepare(embryos, out)")

    @property
    def run(self):
        """A finished run of the fast recipe."""
        return self.made("run", "morphogen.train(embryos, out, steps=4, batch=2)")

    def _once(self, name, make):
        path = self.home / name
        done = self.home / f"{name}.done"
        with FileLock(self.home / f"{name}.lock"):
            if not done.exists():
                shutil.rmtree(path, ignore_errors=True)
                make(path)
                done.touch()
        return path


def _extract(folder):
    archive = subprocess.run(["git", "archive", COMMIT, "src"], cwd=REPOSITORY, capture_output=True)
    if archive.returncode:
        pytest.skip(f"The git history lacks the first release, {COMMIT}.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
