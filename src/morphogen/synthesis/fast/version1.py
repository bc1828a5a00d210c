"""Generating with a `fast` run of format version 1, which had another network and no sketches.

Its clock has two more numbers, the fate: how far brightness and contrast have departed from the
usual course. Stored runs must give the same frames for ever, so the order of draws is fixed.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from morphogen.data.timelapse import Array
from morphogen.nets.fast_version1 import Generator, Latent
from morphogen.synthesis.fast.clock import Clock
from morphogen.synthesis.fast.courses import Blend, Courses
from morphogen.synthesis.fast.noise import NoisePool
from morphogen.synthesis.recipe import Sampler, Specimen
from morphogen.synthesis.settings import Steering

_KNOTS = np.linspace(0, 1, 16)
_PIXELS_AT_ONCE = 2**17


@dataclass(frozen=True)
class _FatedCourses(Courses):
    fates: Array  # (sequences, knots, 2). The last axis is empty where there are stage labels.

    def _unlike(self, row: int) -> Array:
        return np.asarray(np.abs(self.fates - self.fates[row]).sum(2).max(1))

    def _gaps_from(self, row: int) -> Array:
        return np.asarray(super()._gaps_from(row) + self._unlike(row))

    def _blend(self, rng: np.random.Generator, row: int) -> Blend:
        _, other, weight = super()._blend(rng, row)
        return Blend(row, other, weight / max(1, self._unlike(row)[other]) ** 2)


class Version1Sampler(Sampler):
    steerable = True
    course_inputs = ("clock",)
    cpu_batch_pixels = 2**18  # Small enough for the processor's cache.

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        stored = config["courses"]
        self.courses = _FatedCourses.from_json(stored, fates=np.array(stored["fates"]))
        self.clock = Clock(config["span"], self.courses.grades.names)
        self.generator = Generator(config["widths"], config["channels"], config["clock"])
        self.noise = NoisePool(self.generator.frame_noise_size())

    def draw(self, rng: np.random.Generator, frames: int, steering: Steering) -> Specimen:
        shapes = zip(Latent._fields, Latent.shapes(), strict=True)
        inputs: dict[str, Array] = {
            name: rng.standard_normal(shape, np.float32) for name, shape in shapes
        }
        course = self.courses.draw(rng, frames, steering)
        inputs["windows"] = self.noise.draw(rng, frames)
        knot_weights = 1 - np.abs(course.progress[:, None] - _KNOTS) * (len(_KNOTS) - 1)
        fate = knot_weights.clip(0) @ course.timing.of(self.courses.fates)
        reading = self.clock.reading(course.apparent_times, course.progress, course.grades)
        inputs["clock"] = np.hstack([reading, fate], dtype="f4")
        stages = [self.courses.stage_names[label] for label in course.labels]
        return Specimen(inputs, course.times, stages, self.courses.grades.named(course.grades))

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        latent = Latent(*(inputs[name] for name in Latent._fields))
        at_once = max(4, _PIXELS_AT_ONCE // self.generator.size**2)
        clocks = inputs["clock"].split(at_once, 1)
        clips = []
        for clock, windows in zip(clocks, inputs["windows"].split(at_once, 1), strict=True):
            frames = self.generator(latent, clock, self.noise(windows))
            clips.append(frames.unflatten(0, clock.shape[:2]))
        return torch.cat(clips, 1)
