"""Stages that never run backwards."""

import numpy as np

from morphogen.data.timelapse import Array


def viterbi(log_probabilities: Array) -> Array:
    """The likeliest path through (T, K) that may stay, advance or skip, but not go back."""
    best = np.empty_like(log_probabilities, dtype=float)
    best[0] = log_probabilities[0]
    for t in range(1, len(best)):
        best[t] = np.maximum.accumulate(best[t - 1]) + log_probabilities[t]
    path, stage = np.empty(len(best), int), best.shape[1] - 1
    for t in reversed(range(len(best))):
        path[t] = stage = int(best[t, : stage + 1].argmax())
    return path
