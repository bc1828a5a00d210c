"""Ways to spoil real sequences, which any measure worth trusting must notice."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter

from morphogen.data.timelapse import Array

Spoiler = Callable[[Array, np.random.Generator], Array]


def _shuffled(clips: Array, rng: np.random.Generator) -> Array:
    return np.stack([rng.permutation(clip) for clip in clips])


def _swapped(clips: Array, rng: np.random.Generator) -> Array:
    return np.stack([rng.permutation(moment) for moment in clips.swapaxes(0, 1)], 1)


def _noisy(clips: Array, rng: np.random.Generator) -> Array:
    return np.asarray((clips + rng.normal(0, 12, clips.shape)).clip(0, 255), np.uint8)


# Each takes and returns uint8 clips (N, T, H, W, C).
CONTROLS: dict[str, Spoiler] = {
    "unspoiled": lambda clips, _: clips,
    "reversed": lambda clips, _: clips[:, ::-1],
    "shuffled": _shuffled,
    "frozen": lambda clips, _: clips[:, [clips.shape[1] // 2] * clips.shape[1]],
    "swapped": _swapped,
    "blurred": lambda clips, _: gaussian_filter(clips, (0, 0, 1.2, 1.2, 0)),
    "noisy": _noisy,
    "repeated": lambda clips, _: clips[[0] * len(clips)],
}
