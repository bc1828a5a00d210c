"""Possible futures of a real specimen, and the frames that are missing from its recording."""

from collections.abc import Iterator

import numpy as np
import torch

from morphogen.data.timelapse import Array, TimeLapse
from morphogen.nets.fast import IDENTITY, References
from morphogen.nets.trunk import Trunk
from morphogen.synthesis.fast.foresight import Foresight, Seen, telling_frames
from morphogen.synthesis.fast.sampler import FastSampler
from morphogen.synthesis.fast.sketches import TRUNK_DEPTH, described
from morphogen.synthesis.fast.staged import SeenStages
from morphogen.synthesis.recipe import Future
from morphogen.training.device import Runtime
from morphogen.weights import RESNET, network

_LOOK_BACK = 0.15  # Of the span. Over that time a specimen's pace shows, and training has it often.


class Continuer:
    def __init__(self, model: FastSampler, runtime: Runtime) -> None:
        self.model = model
        self.runtime = runtime
        self.trunk = runtime.place(Trunk(network(RESNET), TRUNK_DEPTH), frozen=True)

    @torch.inference_mode()
    def futures(self, sequence: TimeLapse, times: Array, samples: int, seed: int) -> list[Future]:
        """See `Run.futures`."""
        model = self.model
        rng = np.random.default_rng(seed)
        known = SeenStages.of(sequence, model.courses.stage_names if model.courses.labelled else [])
        foresight = Foresight(model.tracks, self._seen(sequence, times), samples, rng)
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
        clips = self._painted(sequence, times, inputs)
        return [
            Future(clip, course.stages, course.onsets)
            for clip, course in zip(clips, courses, strict=True)
        ]

    def _seen(self, sequence: TimeLapse, times: Array) -> Seen:
        frames = telling_frames(len(sequence), np.searchsorted(sequence.times, times))
        at_once = self.model.batch_size(self.runtime, 1, self.model.generator.size)
        sketches = []
        for block in np.array_split(frames, -(-len(frames) // at_once)):
            descriptions = described(self.trunk, self.runtime.images(sequence.frames[block]))
            sketches.append(self.model.sketcher(descriptions).cpu().numpy())
        return Seen(sequence.times[frames], np.concatenate(sketches))

    def _painted(self, sequence: TimeLapse, times: Array, inputs: dict[str, Array]) -> Array:
        """(samples, T, H, W, C) in 0..1."""
        model = self.model
        tensors = {name: self.runtime.tensor(array) for name, array in inputs.items()}
        samples = len(inputs["identity"])
        clips = np.empty((samples, len(times), *sequence.frames.shape[1:]), np.float32)
        at_once = model.batch_size(self.runtime, samples, model.generator.size)
        seen = model.clock.elapsed(sequence.times)
        wanted = model.clock.elapsed(times)
        for part, pair in _parts(seen, wanted, at_once):
            frames = self.runtime.images(sequence.frames[pair])[None].contiguous()
            references = References(
                frames,
                model.sketcher.pictures(model.sketcher.layout_of(frames)),
                self.runtime.tensor(wanted[part, None] - seen[pair]).expand(samples, -1, -1),
            )
            with self.runtime.autocast():
                painted = model.paint(tensors, part, references)
            clips[:, part] = painted.clamp_(0, 1).movedim(2, -1).cpu().numpy()
        return clips


def _parts(seen: Array, wanted: Array, longest: int) -> Iterator[tuple[slice, list[int]]]:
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
