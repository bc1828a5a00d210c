"""Generating new specimens, and continuing real ones, with a trained `fast` run."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from morphogen.data.timelapse import Array
from morphogen.nets.fast import IDENTITY, Generator, References, Wanted
from morphogen.synthesis.fast.clock import Clock
from morphogen.synthesis.fast.courses import Course, Courses
from morphogen.synthesis.fast.noise import NoisePool
from morphogen.synthesis.fast.sketches import Sketcher
from morphogen.synthesis.fast.tracks import Tracks
from morphogen.synthesis.recipe import Sampler, Specimen
from morphogen.synthesis.settings import Steering

_PIXELS_AT_ONCE = 2**17  # Of one clip, so that memory does not grow with its length.


class _Traits(NamedTuple):
    """The luck that makes a specimen itself, whatever its course."""

    identity: Array
    sketch_noise: Array
    partner: float
    blend: float


@dataclass(kw_only=True)
class _FastSpecimen(Specimen):
    traits: _Traits
    course: Course


class FastSampler(Sampler):
    steerable = True
    cpu_batch_pixels = 2**17  # Small enough for the processor's cache.
    track_times: Tensor
    track_progress: Tensor
    track_sketches: Tensor

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self.courses = Courses.from_json(config["courses"])
        self.clock = Clock(self.courses.span, self.courses.grades.names)
        self.sketcher = Sketcher(config["channels"], config["layout_length"], config["look_length"])
        length = sum(self.sketcher.lengths)
        self.generator = Generator(config["widths"], config["channels"], self.clock.width + length)
        self.noise = NoisePool(self.generator.flicker_size)
        shape = (len(self.courses.starts), config["knots"])
        self.register_buffer("track_times", torch.zeros(shape))  # Since the start of the span.
        self.register_buffer("track_progress", torch.zeros(shape))
        self.register_buffer("track_sketches", torch.zeros(*shape, length))

    def keep_tracks(self, tracks: Tracks) -> None:
        self.track_times.copy_(torch.from_numpy(tracks.times - self.clock.span[0]))
        self.track_progress.copy_(torch.from_numpy(tracks.progress))
        self.track_sketches.copy_(torch.from_numpy(tracks.sketches))

    @cached_property
    def tracks(self) -> Tracks:
        times = self.track_times.cpu().double().numpy() + self.clock.span[0]
        return Tracks(times, self.track_progress.cpu().numpy(), self.track_sketches.cpu().numpy())

    @cached_property
    def _sketch_noise(self) -> float:
        return float(self.config["sketch_noise"] * self.sketcher.layout.deviations[-1])

    def draw(self, rng: np.random.Generator, frames: int, steering: Steering) -> Specimen:
        # The traits are drawn first, so that they stay the same under any steering.
        traits = _Traits(
            identity=rng.standard_normal(IDENTITY, np.float32),
            sketch_noise=rng.standard_normal(self.config["layout_length"], np.float32),
            partner=rng.random(),
            blend=rng.uniform(*self.config["blend"]),
        )
        course = self.courses.draw(rng, frames, steering)
        inputs = {
            "clock": self.clock.reading(course.apparent_times, course.progress, course.grades),
            "flicker": self.noise.draw(rng, frames),
        }
        return _FastSpecimen(
            inputs | self._appearance(traits, course),
            course.times,
            [self.courses.stage_names[label] for label in course.labels],
            self.courses.grades.named(course.grades),
            traits=traits,
            course=course,
        )

    def on_course_of(self, model: Specimen, other: Specimen) -> Specimen:
        assert isinstance(model, _FastSpecimen)
        assert isinstance(other, _FastSpecimen)
        inputs = model.inputs | self._appearance(other.traits, model.course)
        return replace(model, inputs=inputs, traits=other.traits)

    def _appearance(self, traits: _Traits, course: Course) -> dict[str, Array]:
        same_grades = self.courses.grades.same_as(course.kin)
        sketches = self.tracks.between(
            course.kin, same_grades, traits.partner, traits.blend, course.progress
        )
        sketches[:, : len(traits.sketch_noise)] += self._sketch_noise * traits.sketch_noise
        return {"identity": traits.identity, "sketches": sketches}

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        at_once = max(4, _PIXELS_AT_ONCE // self.generator.size**2)
        starts = range(0, inputs["clock"].shape[1], at_once)
        return torch.cat([self.paint(inputs, slice(start, start + at_once)) for start in starts], 1)

    def paint(
        self, inputs: dict[str, Tensor], frames: slice, references: References | None = None
    ) -> Tensor:
        """Some frames of the specimens that `inputs` describe: (N, T, C, H, W)."""
        layouts, looks = inputs["sketches"][:, frames].split(self.sketcher.lengths, -1)
        sketches = self.sketcher.pictures(layouts)
        told = torch.cat([inputs["clock"][:, frames], self.sketcher.told(sketches, looks)], -1)
        flicker = self.noise(inputs["flicker"][:, frames])
        return self.generator(Wanted(inputs["identity"], flicker, told, sketches), references)
