"""Generating with a trained `fast` run."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from morphogen.data.timelapse import Array
from morphogen.nets.fast import Generator, Latent
from morphogen.synthesis.courses import Courses
from morphogen.synthesis.recipe import Sampler, Specimen
from morphogen.synthesis.settings import Steering

_NOISE_POOL = 2**20


def clock_features(
    times: Array,
    progress: Array,
    grades: Array,
    fate: Array,
    span: tuple[float, float],
    grade_names: dict[str, list[str]],
) -> Array:
    """(T, D): time and stage progress, a few of their sines and cosines, grades and fate."""
    hands = np.stack([((times - span[0]) / (span[1] - span[0])).clip(0, 1), progress], 1)
    angles = (hands[..., None] * np.pi * np.arange(1, 4)).reshape(len(times), -1)
    flags = [
        np.tile(np.arange(len(names)) == grade, (len(times), 1))
        for grade, names in zip(grades, grade_names.values(), strict=True)
    ]
    return np.hstack([2 * hands - 1, np.sin(angles), np.cos(angles), *flags, fate], dtype="f4")


class FastSampler(Sampler):
    steerable = True
    course_inputs = ("clock",)
    cpu_batch_pixels = 2**18  # Small enough for the processor's cache.
    pool: Tensor

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self.generator = Generator(config["widths"], config["channels"], config["clock"])
        self.courses = Courses.from_json(config["courses"])
        # Each frame's noise is a random window of this: drawing it anew would cost a fifth more.
        pool = np.random.default_rng(0).standard_normal(_NOISE_POOL, np.float32)
        self.register_buffer("pool", torch.from_numpy(pool), persistent=False)

    def draw(self, rng: np.random.Generator, frames: int, steering: Steering) -> Specimen:
        # The specimen is drawn first, so that it stays the same under any steering.
        shapes = zip(Latent._fields, Latent.shapes(), strict=True)
        inputs = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes}
        course = self.courses.draw(rng, frames, steering)
        windows = rng.integers(_NOISE_POOL - self.generator.frame_noise_size(), size=frames)
        clock = clock_features(
            course.apparent_times,
            course.progress,
            course.grades,
            course.fate,
            self.config["span"],
            self.courses.grade_names,
        )
        stages = [self.courses.stage_names[label] for label in course.labels]
        arrays: dict[str, Array] = {**inputs, "clock": clock, "windows": windows}
        return Specimen(arrays, course.times, stages, self.courses.grades_of(course))

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        latent = Latent(*(inputs[name] for name in Latent._fields))
        all_windows = self.pool.unfold(0, self.generator.frame_noise_size(), 1)
        at_once = max(4, 2**17 // self.generator.size**2)
        parts = zip(
            inputs["clock"].split(at_once, 1), inputs["windows"].split(at_once, 1), strict=True
        )
        clips = [
            self.generator(latent, clock, all_windows[windows]).unflatten(0, clock.shape[:2])
            for clock, windows in parts
        ]
        return clips[0] if len(clips) == 1 else torch.cat(clips, 1)
