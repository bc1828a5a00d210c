"""Decode a plan's frames, in parallel, into a store."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from morphogen.data.formats.files import damage
from morphogen.data.formats.reader import Reader
from morphogen.data.formats.suffixes import VIDEOS
from morphogen.data.layouts.plan import Plan
from morphogen.data.parallel import in_parallel
from morphogen.data.planning import nothing_readable
from morphogen.data.store.duplicates import sketches
from morphogen.data.store.frame_file import FrameFile, map_frames
from morphogen.data.store.records import write_record
from morphogen.data.store.resizing import Frame, fit
from morphogen.data.store.reuse import LEDGER, Earlier, key_of
from morphogen.data.store.tally import Job, Tally
from morphogen.data.timelapse import Pixels, digest
from morphogen.errors import MorphogenError

CONTENTS = "frames.json"

_FRAMES_PER_JOB = 64
_PIXELS_PER_JOB = 2**20  # Some jobs wait in memory for each core.
_PIXELS_PER_VIDEO_JOB = 2**23  # Each job decodes from a keyframe, which may lie far back.


@dataclass(frozen=True)
class Contents:
    """What came of decoding a plan. Frames are counted through the plan, damaged ones too."""

    key: str
    pixels: Pixels
    digest: str
    smallest_side: int
    damaged: dict[int, str]
    with_nan: list[int]
    duplicates: list[list[int]]  # Pairs of the plan's sequences.


def store_key(plan: Plan, scale: Pixels | None) -> str:
    """The same for plans that give the same frames from the same files, whatever their labels."""
    keys = [[key_of(entry.moment) for entry in one.entries] for one in plan.sequences]
    return digest((keys, scale_key(scale)))


def scale_key(scale: Pixels | None) -> object:
    if scale is None or scale.dtype == "uint8":
        return None
    return scale.dtype, list(scale.low), list(scale.high)


def build_store(
    plan: Plan, folder: Path, size: int, reader: Reader, scale: Pixels | None, earlier: Path | None
) -> Contents:
    """Write the plan's frames into `folder`, and leave none of its files open.

    Args:
        scale: A model's, where frames must match what it learnt on.
        earlier: A store of the same files at the same size, whose frames need no decoding.

    Raises:
        MorphogenError: No frame can be read, or the frames do not fit together.
    """
    tally = Tally(len(plan.sequences))
    with closing(Earlier(earlier, size)) as known, closing(FrameFile(folder, size)) as file:
        for job in in_parallel(lambda job: _decode(job, reader, known, size), _jobs(plan, size)):
            tally.add(job)
            if job.block is not None:
                file.append(job.block)
        if not file.count:
            entry = plan.sequences[0].entries[0]
            plan.unreadable.append((entry.file, "", tally.damaged[0]))
            raise nothing_readable(plan)
        pixels = tally.pixels(file, scale)
        tally.ledger.is_converted = file.needs_conversion(pixels)
        content_digest = file.finish(pixels)
    contents = Contents(
        key=store_key(plan, scale),
        pixels=pixels,
        digest=content_digest,
        smallest_side=min(traits.side for traits in tally.kinds),
        damaged=tally.damaged,
        with_nan=tally.with_nan,
        duplicates=tally.duplicates(map_frames(folder)),
    )
    tally.ledger.traits = list(tally.kinds)
    write_record(folder / LEDGER, tally.ledger)
    write_record(folder / CONTENTS, contents)
    return contents


def _jobs(plan: Plan, size: int) -> Iterator[Job]:
    first = 0
    for number, sequence in enumerate(plan.sequences):
        length = min(_FRAMES_PER_JOB, max(1, _PIXELS_PER_JOB // size**2))
        if sequence.entries[0].file.lower().endswith(VIDEOS):
            length = _PIXELS_PER_VIDEO_JOB // size**2
        for start in range(0, len(sequence.entries), length):
            yield Job(number, first + start, sequence.entries[start : start + length])
        first += len(sequence.entries)


def _decode(job: Job, reader: Reader, known: Earlier, size: int) -> Job:
    frames: list[Frame] = []
    for place, entry in enumerate(job.entries, job.first):
        key = key_of(entry.moment)
        try:
            frames.append(known.frame(key) or fit(reader.read(entry.moment, size), size))
        except Exception as error:
            job.damaged[place] = damage(error)
        else:
            job.keys.append(key)
    job.traits = [frame.traits for frame in frames]
    if frames:
        widest = max((frame.values for frame in frames), key=np.size)
        job.block = np.empty((len(frames), *widest.shape), widest.dtype)
        for row, frame in zip(job.block, frames, strict=True):
            if frame.values.shape[-1] not in (1, widest.shape[-1]):
                raise MorphogenError(
                    f"The files beside {job.entries[0].file} differ in their number of channels. "
                    "Choose the same ones in all with --channel."
                )
            row[:] = frame.values
        job.sketches = sketches(job.block)
    return job
