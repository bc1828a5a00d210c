"""What the frames around a frame, and the clock, say about its stage."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import softmax

from morphogen.data.timelapse import Array

_REACHES = (1, 3, 10, 30)  # In frames.


def context_size(stages: int) -> int:
    return (2 * stages) * (1 + 2 * len(_REACHES)) + 6


def _fading_mean(values: Array, reach: int) -> Array:
    """For each row, a mean of it and the rows before, whose weights fade over `reach`."""
    fade = [1, -np.exp(-1 / reach)]
    return lfilter([1], fade, values, 0) / lfilter([1], fade, np.ones(len(values)))[:, None]


def context_features(logits: Array, hours: Array | None) -> Array:
    """(T, context_size) from one sequence's frame logits, and its times over the usual length."""
    own = np.hstack([softmax(logits, 1), (logits - logits.mean(1, keepdims=True)) / 5])
    before = [_fading_mean(own, reach) for reach in _REACHES]
    after = [_fading_mean(own[::-1], reach)[::-1] for reach in _REACHES]
    ones = np.ones(len(own))
    clock = [0 * ones] * 6
    if hours is not None:
        hours = hours.clip(0, 1.2)
        since = hours - hours[0]
        clock = [ones, hours, np.sqrt(hours), since / (since[-1] or 1), ones * hours[-1], since]
    return np.hstack([own, *before, *after, np.stack(clock, 1)]).astype(np.float32)
