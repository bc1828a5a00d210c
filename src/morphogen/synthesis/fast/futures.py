"""Possible futures of a real specimen, and the frames that are missing from its recording."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from morphogen.data.timelapse import Array, TimeLapse
from morphogen.nets.fast import IDENTITY, References
from morphogen.synthesis.fast.foresight import Foresight, Seen
from morphogen.synthesis.fast.sampler import FastSampler
from morphogen.synthesis.fast.staged import SeenStages
from morphogen.synthesis.recipe import Future
from morphogen.training.device import Runtime

_LOOK_BACK = 0.15  # Of the span. Over that time a specimen's pace shows, and training has it often.
_SKETCHED_AT_ONCE = 64


def futures(
    model: FastSampler, runtime: Runtime, sequence: TimeLapse, times: Array, samples: int, seed: int
) -> list[Future]:
    """See `Run.futures`."""
    rng = np.random.default_rng(seed)
    names = model.courses.stage_names
    known = SeenStages.of(sequence, names if model.courses.labelled else [])
    blocks = np.array_split(sequence.frames, 1 + len(sequence) // _SKETCHED_AT_ONCE)
    sketches = np.concatenate([model.sketcher.of_frames(block) for block in blocks])
    foresight = Foresight(model.tracks, Seen(sequence.times, sketches), samples, rng)
    grid, curves = foresight.progress(model.clock.span, known.latest())

    courses = [known.course(grid, curve, times) for curve in curves]
    grades = model.courses.grades.rows[foresight.donor_rows]
    clocks = [
        model.clock.reading(times, course.progress, own)
        for course, own in zip(courses, grades, strict=True)
    ]
    inputs = {
        "identity": rng.standard_normal((samples, IDENTITY), np.float32),
        "flicker": np.stack([model.noise.draw(rng, len(times)) for _ in range(samples)]),
        "clock": np.stack(clocks),
        "sketches": foresight.sketches(times),
    }
    clips = _painted(model, runtime, sequence, sketches, times, inputs)
    return [
        Future(clip, course.stages, course.onsets)
        for clip, course in zip(clips, courses, strict=True)
    ]


@torch.inference_mode()
def _painted(
    model: FastSampler,
    runtime: Runtime,
    sequence: TimeLapse,
    sketches: Array,
    times: Array,
    inputs: dict[str, Array],
) -> Array:
    """(samples, T, H, W, C) in 0..1."""
    tensors = {name: runtime.tensor(array) for name, array in inputs.items()}
    samples = len(inputs["identity"])
    clips = np.empty((samples, len(times), *sequence.frames.shape[1:]), np.float32)
    at_once = model.batch_size(runtime, samples, model.generator.size)
    seen = model.clock.elapsed(sequence.times)
    wanted = model.clock.elapsed(times)
    for part, pair in _parts(seen, wanted, at_once):
        references = References(
            runtime.images(sequence.frames[pair])[None],
            model.sketcher.pictures(runtime.tensor(sketches[pair]))[None],
            runtime.tensor(wanted[part, None] - seen[pair]).expand(samples, -1, -1),
        )
        with runtime.autocast():
            painted: Tensor = model.paint(tensors, part, references)
        clips[:, part] = painted.clamp_(0, 1).movedim(2, -1).cpu().numpy()
    return clips


def _parts(seen: Array, wanted: Array, longest: int) -> Iterator[tuple[slice, Sequence[int]]]:
    """Runs of wanted times that have the same two references."""
    following = np.searchsorted(seen, wanted)
    for after in np.unique(following):
        before = after - 1
        if after < len(seen):
            pair = [before, after]
        else:
            pair = [before, np.abs(seen - (seen[-1] - _LOOK_BACK)).argmin()]
        first, stop = np.searchsorted(following, [after, after + 1])
        for start in range(first, stop, longest):
            yield slice(start, min(start + longest, stop)), pair
