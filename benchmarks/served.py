"""A `morphogen label` process and a browser on its page, for the benchmark and the tests."""

import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import tifffile
from playwright.sync_api import sync_playwright

from morphogen.app.marks import Mark
from morphogen.app.messages import Edit
from morphogen.data.simulator import STAGES

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
LAPTOP = {"width": 1366, "height": 768}


@contextmanager
def served(data, *options):
    """Yields the process and the address that it printed."""
    command = [sys.executable, "-m", "morphogen", "label", data, "--no-browser", "--port", "0"]
    with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True) as process:
        try:
            addresses = (re.search(r"http://\S+", line) for line in process.stdout)
            yield process, next(filter(None, addresses))[0]
        finally:
            process.kill()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        browser.close()


def write_stacks(folder, embryos):
    """Simulated embryos as a lab has them: a stack for each, with times and no labels."""
    folder.mkdir(parents=True)
    for embryo in embryos:
        seconds = 3600 * float(embryo.times[1] - embryo.times[0])
        metadata = {"axes": "TYX", "finterval": seconds}
        path = folder / f"{embryo.name}.tif"
        tifffile.imwrite(path, embryo.frames[..., 0], imagej=True, metadata=metadata)


def true_onsets(sequence, stages=STAGES[1:]):
    """Each stage's first frame, or None."""
    shown = np.array(sequence.stages)
    return [int(np.argmax(shown == stage)) if stage in shown else None for stage in stages]


def proposed(session, index):
    """The proposal for a sequence, once the model has seen all sequences and all labels."""
    session.open(index)
    while not session.proposer.is_idle:
        time.sleep(0.02)
    assert not session.proposer.error
    return session.view(index).sequence.proposal


def correct(session, index, truth):
    """What a user does who only corrects: move each onset that is off, and accept the rest."""
    proposal = proposed(session, index)
    for stage, (name, frame) in enumerate(zip(session.book.labels.stages, truth, strict=True)):
        mark = Mark(frame, "accepted" if proposal and proposal[stage] == frame else "placed")
        view = session.edit(index, Edit({name: mark}, proposed=bool(proposal)))
        proposal = view.sequence.proposal
    proposed(session, index)
