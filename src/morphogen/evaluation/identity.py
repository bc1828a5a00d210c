"""Does a specimen stay itself? How well what sets it apart lasts, beside how well it really does.

A trait's departure is how a specimen differs from the mean of its own set at that frame. So a
set whose frames look unlike real ones is not faulted here a second time.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from morphogen.data.splits import fold_numbers
from morphogen.data.timelapse import Array
from morphogen.evaluation.features import Features
from morphogen.evaluation.resampling import Estimate, rows

# Each trait, with the features that it is read from.
TRAITS = {
    "colour": "colour",
    "outline": "outline",
    "marks": "marks",
    "fate": "fate",
    "looks": "dino",
}
# A trait whose real correlation is lower does not last in real specimens either, and a ratio to
# it would be noise.
_LASTS = 0.2
_JACKKNIFE_PARTS = 16
_STUDENT = 2.13  # The 95% quantile of t, for that many parts.
_ALL_ALIKE = 1e-5  # Departures under this share of the trait's size are rounding.


@dataclass(frozen=True)
class Lasting:
    """A trait's correlation between the frames of one specimen."""

    value: float
    error: float  # Its standard error.
    of_each: Tensor  # (N,), with `value` as their mean.

    def estimate(self) -> Estimate:
        margin = _STUDENT * self.error
        high = min(1.0, self.value + margin)
        return Estimate(self.value, self.value - margin, high, len(self.of_each))

    def over(self, real: "Lasting") -> Estimate:
        """As a share of the real correlation."""
        # A sample that happens to lack the rare kinds of specimen looks surer than it is.
        real_error_at_this_size = real.error * math.sqrt(len(real.of_each) / len(self.of_each))
        own_error = max(self.error, real_error_at_this_size)
        ratio = self.value / real.value
        margin = _STUDENT * math.hypot(own_error, real.error) / real.value
        return Estimate(ratio, ratio - margin, ratio + margin, len(self.of_each))


class IdentityJudge:
    """Learns from real sequences which traits last, and between which frames."""

    def __init__(self, real: Features, groups: Array) -> None:
        self.weights = {}
        for trait, source in TRAITS.items():
            if _differ(real[source]):
                self.weights[trait] = _pair_weights(real[source])
        measured = self.measure(real, groups)
        self.real = {trait: found for trait, found in measured.items() if found.value >= _LASTS}
        self.weights = {trait: self.weights[trait] for trait in self.real}

    def measure(self, sample: Features, groups: Array) -> dict[str, Lasting]:
        """Each trait that lasts in real specimens, and in which these sequences differ at all."""
        return {
            trait: _lasting(sample[TRAITS[trait]], weights, groups)
            for trait, weights in self.weights.items()
            if _differ(sample[TRAITS[trait]])
        }

    def ratios(self, measured: dict[str, Lasting]) -> dict[str, Estimate]:
        return {trait: found.over(self.real[trait]) for trait, found in measured.items()}

    def between(self, real: Features, groups: Array, half: Array) -> dict[str, Estimate]:
        """The ratios that one half of the real sequences scores against the other."""
        ours = self.measure(rows(real, half), groups[half])
        theirs = self.measure(rows(real, ~half), groups[~half])
        shared = [trait for trait in ours if trait in theirs and theirs[trait].value > 0]
        return {trait: ours[trait].over(theirs[trait]) for trait in shared}

    def unsteadiness(self, measured: dict[str, Lasting]) -> Tensor:
        """For each sequence, its worst trait's shortfall, in real standard deviations."""
        shortfalls = [
            (self.real[trait].value - found.of_each) / (self.real[trait].of_each.std() + 1e-6)
            for trait, found in measured.items()
        ]
        return torch.stack(shortfalls).amax(0)


def weakest(ratios: dict[str, Estimate]) -> str:
    return min(ratios, key=lambda trait: ratios[trait].value)


def _differ(values: Tensor) -> bool:
    return bool(values.std(0).mean() > _ALL_ALIKE * values.abs().mean())


def _agreement(values: Tensor) -> Tensor:
    """(N, T, D) -> (N, T, T), whose mean over specimens is the correlation of two frames."""
    departures = values - values.mean(0)
    sizes = departures.square().sum(2, keepdim=True)
    # Large departures are damped, or a few odd specimens would decide the whole figure.
    damped = departures / (sizes + sizes.median(0).values + 1e-12).sqrt()
    damped -= damped.mean(0)
    products = damped @ damped.mT
    own = products.diagonal(dim1=1, dim2=2)
    variance = own.mean(0) + 1e-12
    correlation = products / (variance[:, None] * variance).sqrt()
    # This form has the same mean, and is 1 for a steady specimen however ordinary it looks.
    own = own / variance
    steadiness = 1 + correlation - (own[:, :, None] + own[:, None]) / 2
    varies = variance > 1e-9
    return steadiness * (varies[:, None] & varies)


def _pair_weights(real: Tensor) -> Tensor:
    """Pairs of frames count by how well real specimens agree on them, and far pairs more.

    Neighbouring frames agree even while one specimen fades into another.
    """
    frames = torch.arange(real.shape[1])
    gaps = (frames[:, None] - frames).clamp(min=0)
    weights = gaps * _agreement(real).mean(0).clamp(min=0).square()
    return weights / (weights.sum() + 1e-12)


def _lasting(values: Tensor, weights: Tensor, groups: Array) -> Lasting:
    def of_each(chosen: Tensor) -> Tensor:
        return (_agreement(chosen) * weights).sum((1, 2))

    # A jackknife over groups, since the departures themselves depend on who is in the set.
    if len(set(groups)) < _JACKKNIFE_PARTS // 2:
        groups = np.arange(len(values))
    parts = fold_numbers(groups, _JACKKNIFE_PARTS)
    without = [float(of_each(values[torch.from_numpy(parts != p)]).mean()) for p in set(parts)]
    error = math.sqrt((len(without) - 1) * np.var(without))
    each = of_each(values)
    return Lasting(float(each.mean()), error, each)
