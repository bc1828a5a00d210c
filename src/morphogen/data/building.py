"""Decode a plan's files, in parallel, into a dataset."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np

from morphogen.data import decoding
from morphogen.data.layouts import natural
from morphogen.data.options import ReadOptions, require_length
from morphogen.data.plan import Entry, Plan, PlannedSequence
from morphogen.data.resizing import Frame, fit
from morphogen.data.stage_order import spellings, stage_order
from morphogen.data.store import FrameStore
from morphogen.data.timelapse import Dataset, Pixels, TimeLapse
from morphogen.errors import MorphogenError, require

_FILES_PER_JOB = 64
T = TypeVar("T")
R = TypeVar("R")
Opener = Callable[[str, bool], Iterable[decoding.Recording]]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(function: Callable[[T], R], jobs: Iterable[T]) -> Iterator[R]:
    """Like `map`, on threads, holding only a few results at a time."""
    workers = min(cores(), 16)
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[R]] = deque()
        for job in jobs:
            running.append(pool.submit(function, job))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@dataclass
class _Decoded:
    """Frames of one sequence, with an entry for each."""

    sequence: PlannedSequence
    frames: list[Frame] = field(default_factory=list)
    fluorescence: bool = False
    micrometres: float | None = None
    problems: list[tuple[str, str, str]] = field(default_factory=list)


def build(
    plan: Plan,
    folder: Path,
    size: int,
    options: ReadOptions,
    scale: Pixels | None = None,
    opener: Opener | None = None,
) -> Dataset:
    """Write `folder`/frames.npy, and return the dataset over it."""
    _order(plan)
    open_file = opener or (
        lambda file, stack: decoding.open_file(plan.root / file, stack, size, options)
    )
    jobs = (
        replace(sequence, entries=sequence.entries[start : start + step])
        for sequence in plan.sequences
        for step in [len(sequence.entries) if sequence.stack else _FILES_PER_JOB]
        for start in range(0, len(sequence.entries), step)
    )
    results = in_parallel(lambda job: _decode(job, open_file, size, tuple(options.channel)), jobs)
    sequences, broken, fluorescence, pixel_sizes, smallest = [], [], False, set(), size
    with closing(FrameStore(folder / "frames.npy", size)) as store:
        pieces = (piece for result in results for piece in result)
        for _, same in groupby(pieces, key=lambda piece: piece.sequence.name):
            entries = []
            for piece in same:
                broken += piece.problems
                entries += piece.sequence.entries
                for entry, frame in zip(piece.sequence.entries, piece.frames, strict=True):
                    store.note_depth(frame.dtype, entry.file)
                if piece.frames:
                    store.append(piece.frames, piece.sequence.entries[0].file)
                    fluorescence |= piece.fluorescence and piece.frames[0].values.shape[-1] > 1
                    side = piece.frames[0].side
                    smallest = min(smallest, side)
                    pixel_sizes.add(piece.micrometres and round(piece.micrometres * side / size, 6))
            sequences.append(replace(piece.sequence, entries=entries))
        reason = f": {broken[0][0]} ({broken[0][2]})" if broken else ""
        require(store.count, f"Nothing in {plan.root} could be read{reason}.")
        pixels = store.finish(fluorescence, scale)
    plan.note("Frames or files left out", [f"{file} ({why})" for file, _, why in broken])
    plan.note("Sequences without a usable frame", [s.name for s in sequences if not s.entries])
    if smallest < size:
        plan.notes.append(f"Frames as small as {smallest} px were enlarged to {size} px.")
    plan.unreadable += broken
    plan.sequences = [sequence for sequence in sequences if sequence.entries]
    pixels = replace(pixels, micrometres=pixel_sizes.pop() if len(pixel_sizes) == 1 else None)
    return _assemble(plan, folder, pixels, store.hash.hexdigest(), options)


def _order(plan: Plan) -> None:
    """Sort sequences by name and frames by time, refusing what has no clear order."""
    by_name = {sequence.name: sequence for sequence in plan.sequences}
    require(
        len(by_name) == len(plan.sequences),
        f"Two sequences in {plan.root} get the same name. Name them apart with --pattern.",
    )
    plan.sequences, timeless = [by_name[name] for name in natural(list(by_name))], []
    for sequence in plan.sequences:
        require_length(f"The sequence {sequence.name}", len(sequence.entries))
        known = [entry for entry in sequence.entries if not math.isnan(entry.time)]
        if not known:
            sequence.timed = False
            for position, entry in enumerate([] if sequence.stack else sequence.entries):
                entry.time = position
            continue
        timeless += [(e.file, sequence.name) for e in sequence.entries if math.isnan(e.time)]
        sequence.entries = sorted(known, key=lambda entry: entry.time)
        for first, second in pairwise(sequence.entries):
            if first.time == second.time:
                raise MorphogenError(
                    f"{first.file} and {second.file} in {plan.root} have the same time "
                    f"({first.time:g}) in the sequence {sequence.name}. Remove one, or tell "
                    "their sequences apart in the table or with --pattern."
                )
    plan.note("Frames without a time, left out", [file for file, _ in timeless])
    plan.unreadable += [(file, name, "it has no time") for file, name in timeless]
    plan.sequences = [sequence for sequence in plan.sequences if sequence.entries]


def _decode(
    job: PlannedSequence, open_file: Opener, size: int, channels: tuple[int, ...]
) -> list[_Decoded]:
    stills = _Decoded(replace(job, entries=[]))
    for entry in job.entries[:1] if job.stack else job.entries:
        try:
            found = [
                (recording, [fit(frame, size, channels, entry.file) for frame in recording.frames])
                for recording in open_file(entry.file, job.stack)
            ]
            if not found or not all(frames for _, frames in found):
                raise ValueError("it holds no frames")
        except (MorphogenError, MemoryError):
            raise
        except Exception as error:  # Each codec has its own ways to fail on a damaged file.
            why = str(error).partition("\n")[0].partition(" '")[0] or type(error).__name__
            stills.problems.append((entry.file, job.name, f"unreadable: {why}"))
            continue
        if job.stack:
            return [_label_stack(job, recording, frames) for recording, frames in found]
        recording, frames = found[0]
        require(
            len(frames) == 1,
            f"{entry.file} holds {len(frames)} frames, but lies among the single frames of "
            f"{job.name}. Move it, or say what its axes are with --axes.",
        )
        stills.sequence.entries.append(entry)
        stills.frames += frames
        stills.fluorescence, stills.micrometres = recording.fluorescence, recording.micrometres
    return [stills]


def _label_stack(
    job: PlannedSequence, recording: decoding.Recording, frames: list[Frame]
) -> _Decoded:
    file, count = job.entries[0].file, len(frames)
    listed = {entry.frame: entry for entry in job.entries if entry.frame is not None}
    require(
        max(listed, default=0) < count, f"The table lists more frames than the {count} in {file}."
    )
    problems = []
    if listed and not math.isnan(job.entries[0].time):
        entries, timed = list(listed.values()), job.timed
        if len(entries) < count:
            problems = [(file, job.name, f"{count - len(entries)} frames have no row in the table")]
    else:
        times, timed = np.arange(count) * (recording.interval or 1), bool(recording.interval)
        hours = recording.hours
        if hours is not None and hours.shape == (count,) and (np.diff(hours) > 0).all():
            times, timed = hours, True
        other = Entry(file) if listed else job.entries[0]
        entries = [Entry(file, t, listed.get(i, other).stage, i) for i, t in enumerate(times)]
    name = f"{job.name}/{recording.part}" if recording.part else job.name
    return _Decoded(
        replace(job, name=name, entries=entries, timed=timed, grades=dict(job.grades)),
        [frames[entry.frame or 0] for entry in entries],
        recording.fluorescence,
        recording.micrometres,
        problems,
    )


def _assemble(
    plan: Plan, folder: Path, pixels: Pixels, content_digest: str, options: ReadOptions
) -> Dataset:
    planned = plan.sequences
    given = options.stage_order or plan.stage_order
    stage = spellings((entry.stage for s in planned for entry in s.entries), given)
    group = spellings(s.group for s in planned)
    grade = spellings(value for s in planned for value in s.grades.values())
    times, timed = _common_times(plan, options.interval)
    store = np.load(folder / "frames.npy", mmap_mode="r")
    starts = np.cumsum([0] + [len(s.entries) for s in planned])[:-1]
    sequences = [
        TimeLapse(
            s.name,
            store[start : start + len(s.entries)],
            own_times,
            [stage[entry.stage] for entry in s.entries],
            group[s.group],
            {title: grade[value] for title, value in s.grades.items()},
            [entry.file for entry in s.entries],
            s.split,
            s.conditions,
        )
        for s, start, own_times in zip(planned, starts, times, strict=True)
    ]
    courses = [[(t, x) for t, x in zip(s.times, s.stages, strict=True) if x] for s in sequences]
    names = stage_order(courses, given)
    return Dataset(
        sequences, store, starts, pixels, names, timed, content_digest, plan.notes, plan.unreadable
    )


def _common_times(plan: Plan, interval: float | None) -> tuple[Sequence[np.ndarray], bool]:
    """Hours for all sequences if any has them; otherwise frame numbers."""
    planned = plan.sequences
    times = [np.array([entry.time for entry in s.entries], float) for s in planned]
    steps = [np.diff(t) for s, t in zip(planned, times, strict=True) if s.timed and len(t) > 1]
    if steps and not interval:
        interval = float(np.median(np.concatenate(steps)))
        plan.note(
            f"Sequences without times, taken to have a frame every {interval:.3g} h like the rest",
            [s.name for s in planned if not s.timed],
        )
    scaled = [t if s.timed else t * (interval or 1) for s, t in zip(planned, times, strict=True)]
    return scaled, bool(interval) or all(s.timed for s in planned)
