"""The frames of a stack, and of stacks that go on from one another."""

from itertools import pairwise
from statistics import median

from morphogen.data.formats.reader import moment_in
from morphogen.data.layouts.catalogue import Stack
from morphogen.data.layouts.plan import Entry


def stack_entries(stack: Stack, timed: bool, stage: str) -> list[Entry]:
    header = stack.header
    times = header.hours if timed and header.hours else header.frames
    files = header.frame_files or [stack.file] * len(times)
    return [
        Entry(moment_in(stack.file, stack.series, frame), file, float(time), frame, stage)
        for frame, time, file in zip(header.frames, times, files, strict=True)
    ]


def shift_behind(own: list[Entry], earlier: list[Entry], timed: bool, pause: float) -> None:
    """Let a part's times and numbers go on from those before it. `pause` is from start to start."""
    if not earlier or not own:
        return
    shift = 0.0
    if own[0].time <= earlier[-1].time:
        steps = [b.time - a.time for a, b in pairwise(own)]
        shift = earlier[-1].time + median(steps or [1]) - own[0].time
        if timed and earlier[0].time + pause > earlier[-1].time:
            shift = earlier[0].time + pause - own[0].time
    for entry in own:
        entry.time += shift
        entry.step += earlier[-1].step + 1
