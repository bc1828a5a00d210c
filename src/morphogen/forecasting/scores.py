"""Proper scores of one sequence's forecast: neither blur nor repeating a sample improves them."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.distance import cdist, pdist

from morphogen.data.timelapse import Array
from morphogen.evaluation.features import Dino, as_tensor
from morphogen.forecasting.baselines import Guess

FORECAST = "forecast"


@dataclass(frozen=True)
class Scores:
    errors: dict[str, dict[str, float]]  # By measure, then by method. NaN where labels lack.
    covered: float  # The share of frames whose true amount of change lies within the samples'.
    movement: float  # From frame to frame, in the samples' features.
    true_movement: float


def energy_score(samples: Array, truth: Array, metric: str) -> float:
    """Samples (S, D) against the truth (D,), without bias for any S (Gneiting and Raftery 2007).

    With the metric cityblock, it is the sum of each dimension's CRPS.
    """
    miss = cdist(samples, truth[None], metric).mean()
    spread = pdist(samples, metric).mean() if len(samples) > 1 else 0.0
    return float(miss - spread / 2)


def score(guesses: dict[str, Guess], last: Array, truth: Guess, dino: Dino) -> Scores:
    """Each method's guess against the truth. `last` is the last frame that was shown."""
    true_features = _features(dino, truth.frames)[0]
    features = {method: _features(dino, guess.frames) for method, guess in guesses.items()}
    errors: dict[str, dict[str, float]] = {"pixels": {}, "features": {}, "stages": {}}
    for method, guess in guesses.items():
        summed = _over_time(guess.frames, truth.frames[0], "cityblock")
        errors["pixels"][method] = summed / last.size
        errors["features"][method] = _over_time(features[method], true_features, "euclidean")
        errors["stages"][method] = _stage_error(guess.stages, truth.stages[0])

    changes = _change(guesses[FORECAST].frames, last)
    true_change = _change(truth.frames[0], last)
    covered = (changes.min(0) <= true_change) & (true_change <= changes.max(0))
    start = _features(dino, last[None, None])[0]
    return Scores(
        errors,
        float(covered.mean()),
        float(np.mean([_movement(start, own) for own in features[FORECAST]])),
        _movement(start, true_features),
    )


def _features(dino: Dino, clips: Array) -> Array:
    with torch.inference_mode():
        parts = [dino(part) for part in as_tensor(clips, dino.runtime.device).split(8)]
    return torch.cat(parts).cpu().numpy()


def _over_time(samples: Array, truth: Array, metric: str) -> float:
    moments = zip(samples.swapaxes(0, 1), truth, strict=True)
    scores = [
        energy_score(own.reshape(len(own), -1), true.ravel(), metric) for own, true in moments
    ]
    return float(np.mean(scores))


def _stage_error(samples: Array, truth: Array) -> float:
    """Over the labelled frames, from the samples that have a stage for all of them."""
    labelled = ~np.isnan(truth)
    usable = samples[:, labelled]
    usable = usable[~np.isnan(usable).any(1)]
    return _over_time(usable, truth[labelled], "cityblock") if usable.size else np.nan


def _change(frames: Array, last: Array) -> Array:
    return np.abs(frames.astype(np.int16) - last).mean((-3, -2, -1))


def _movement(start: Array, features: Array) -> float:
    return float(np.linalg.norm(np.diff(features, axis=0, prepend=start), axis=1).mean())
