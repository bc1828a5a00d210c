"""Runs of format version 1, as the first release wrote them."""

import numpy as np

import morphogen


def test_a_released_run_generates_the_same_frames(released):
    theirs = released.made(
        "frames-of-run.npy",
        f"made = morphogen.generate({str(released.run)!r}, count=3, keep_copies=True)\n"
        "import numpy; numpy.save(out, made.array())",
    )
    ours = morphogen.generate(released.run, count=3, keep_copies=True).array()
    assert np.abs(ours.astype(int) - np.load(theirs)).max() <= 1
