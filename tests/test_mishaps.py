"""Every command that writes is killed, runs out of disk, and meets a second one on its output.

Each time the user's files stay intact, and repeating the command gives the result of an undisturbed
run and leaves no litter. MORPHOGEN_TEST_ROUNDS repeats that at other moments.
"""

import hashlib
import json
import os
import random
import re
import shutil
import sys

import pytest
from mishaps import Command, Mishap

import morphogen
from morphogen.commands.demo import write_simulated

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="It forks, and limits the size of files."),
    pytest.mark.xdist_group("mishaps"),
]

ROUNDS = int(os.environ.get("MORPHOGEN_TEST_ROUNDS", 1))
CPU = " --device cpu"
# A word in capitals is the fixture of that name.
COMMANDS = {
    "prepare": "prepare FEW --size 16",
    "crop": "crop FEW --diameter 40",
    "train": "train FEW --steps 1 --batch 2" + CPU,
    "generate": "generate RUN --count 2 --frames 3" + CPU,
    "forecast": "forecast RUN FEW --hours 140 --samples 1" + CPU,
    "blind": "blind RUN --real FEW --count 2 --frames 3 --seed 1" + CPU,
    "evaluate": "evaluate FEW --real FEW --frames 3" + CPU,
    "stage train": "stage train FEW --steps 1 --size 32" + CPU,
    "stage predict": "stage predict STAGER FEW" + CPU,
    "grade train": "grade train FEW --size 32" + CPU,
    "grade predict": "grade predict GRADER FEW" + CPU,
    "tempo": "tempo EMBRYOS",
    "compare": "compare FEW --recipes fast --sizes 64 --stages 3 --steps 1 --count 2" + CPU,
    "benefit": "benefit MANY --steps 1 --classifier-steps 1 --seeds 1 --count 2" + CPU,
    "demo": "demo",
}
TIMINGS = ("seconds", "curves", "checksums")
# Each OME-TIFF file and each blind test gets a new one.
IDENTIFIER = re.compile(rb"urn:uuid:[0-9a-f-]+|study-[0-9a-f]+")


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "few"
    write_simulated(folder, sequences=6, frames=8)
    return folder


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Enough groups for some to be held out."""
    folder = tmp_path_factory.mktemp("data") / "many"
    write_simulated(folder, sequences=33, frames=8)
    return folder


@pytest.fixture(scope="module")
def stager(few, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stager")
    morphogen.stage.train(few, folder, steps=1, size=32)
    return folder


@pytest.fixture(scope="module")
def grader(few, tmp_path_factory):
    folder = tmp_path_factory.mktemp("grader")
    morphogen.grade.train(few, folder, size=32)
    return folder


def stable_bytes(path):
    return IDENTIFIER.sub(b"", path.read_bytes())


def contents(folder):
    """All that a folder holds, hidden or not, less what records how long things took."""
    found = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if path.parent.name == "logs":
            continue
        if path.is_dir() or path.name == "checkpoint.safetensors":
            found[name] = None
        elif path.name == "morphogen.json":
            manifest = json.loads(stable_bytes(path))
            found[name] = {key: manifest[key] for key in manifest.keys() - TIMINGS}
        else:
            found[name] = hashlib.sha256(stable_bytes(path)).hexdigest()
    return found


class Lab:
    """A user's folder, with files of their own beside the command's output."""

    def __init__(self, root, arguments):
        self.root = root
        self.folder = root / "lab"
        self.cache = root / "cache"
        self.out = self.folder / ("out.csv" if "predict" in arguments else "out")
        self.arguments = [*arguments, "--out", self.out]
        self.reset()
        self.theirs = contents(self.folder)

    def reset(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        for name in ("notes.txt", ".thesis.partial.docx"):
            (self.folder / name).write_text("mine")

    def start(self, *mishap, **details):
        return Command(self.arguments, self.root, Mishap(*mishap, **details))

    def assert_intact(self):
        for name in self.theirs:
            assert (self.folder / name).read_text() == "mine"

    def litter(self):
        return [path for path in self.root.rglob(".*") if path.name not in self.theirs]


def is_one_line(errors):
    return errors.startswith("error: ") and errors.count("\n") == 1


@pytest.mark.parametrize("name", COMMANDS)
def test_no_mishap_loses_anything(name, tmp_path, request):
    words = COMMANDS[name].split()
    inputs = {word: request.getfixturevalue(word.lower()) for word in words if word.isupper()}
    given = [contents(folder) for folder in inputs.values()]
    lab = Lab(tmp_path, [inputs.get(word, word) for word in words])

    # Two at once, before any work is done, while the user saves a document in the output.
    read_first = [*inputs.values(), lab.out / "simulated"]  # The demo makes its own input.
    first = lab.start("pause", inputs=tuple(map(str, read_first)))
    paused = first.wait()
    assert paused is None, paused.errors
    document = (lab.folder if lab.out.suffix else lab.out) / "thesis.docx"
    document.write_text("mine")
    second = lab.start().wait()
    assert is_one_line(second.errors)
    assert "Another command is writing" in second.errors
    outcome = first.resume()
    assert outcome.status == 0, outcome.errors
    assert document.read_text() == "mine"
    document.unlink()
    lab.assert_intact()
    assert not lab.litter()
    right = contents(lab.folder)

    for round in range(ROUNDS):
        rng = random.Random(f"{name} {round}")
        lab.reset()
        if round % 2:
            shutil.rmtree(lab.cache, ignore_errors=True)
        for mishap in rng.sample(["kill", "full disk"], 2):
            moment = rng.randrange(outcome.changes)
            struck = lab.start(mishap, moment).wait()
            lab.assert_intact()
            if mishap == "full disk" and struck.status:
                assert is_one_line(struck.errors), (moment, struck.errors)
        repeated = lab.start().wait()
        # A command that was killed with its output complete has nothing left to do.
        assert repeated.status == 0 or "already exists" in repeated.errors, repeated.errors
        assert contents(lab.folder) == right
        assert not lab.litter()
    assert [contents(folder) for folder in inputs.values()] == given
