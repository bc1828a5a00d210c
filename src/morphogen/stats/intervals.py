"""Trimmed means over groups, and their differences (Yuen, 1974).

Each group counts once, however many specimens or frames it has.
"""

from dataclasses import dataclass
from math import nan

import numpy as np
from numpy.typing import NDArray
from scipy import stats

CONFIDENCE = 0.95
TRIM = 0.2  # The share left out at each end, so that a few wild values do not move the mean.

Numbers = NDArray[np.floating]
Groups = NDArray[np.integer]


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. What the data cannot give is NaN."""

    value: float = nan
    low: float = nan
    high: float = nan

    def excludes(self, value: float) -> bool:
        """Whether there is an interval, and `value` is outside it."""
        return self.low > value or self.high < value

    def exp(self) -> "Estimate":
        """The estimate of a ratio, from that of its logarithm."""
        return Estimate(*np.exp([self.value, self.low, self.high]).tolist())


def group_means(values: Numbers, groups: Groups, trim: float = TRIM) -> Numbers:
    """The trimmed mean of each group's values, in the order of the groups' numbers."""
    return np.array([_trimmed_mean(values[groups == group], trim) for group in np.unique(groups)])


def mean_over_groups(values: Numbers, groups: Groups, trim: float = TRIM) -> Estimate:
    """The trimmed mean of the groups' means, with Student's interval from two groups on.

    Args:
        values: One for each specimen.
        groups: Each specimen's group.
        trim: The share left out at each end. With 0, these are plain means.
    """
    return _contrast(group_means(values, groups, trim), None, trim)


def difference_over_groups(
    values: Numbers, groups: Groups, base: Numbers, base_groups: Groups, trim: float = TRIM
) -> Estimate:
    """The mean over groups of `values`, less that of `base`, with Welch's interval.

    Where both sides have the same groups, as when every plate holds both, they are paired.
    """
    means = group_means(values, groups, trim)
    base_means = group_means(base, base_groups, trim)
    if set(groups) == set(base_groups):
        return _contrast(means - base_means, None, trim)
    return _contrast(means, base_means, trim)


def _trimmed_mean(values: Numbers, trim: float) -> float:
    cut = int(trim * len(values))
    return float(np.sort(values)[cut : len(values) - cut].mean())


def _contrast(means: Numbers, base: Numbers | None, trim: float) -> Estimate:
    sides = [means] if base is None else [means, base]
    fewest = min(map(len, sides))
    if fewest == 0:
        return Estimate()
    value = _trimmed_mean(means, trim) - (0 if base is None else _trimmed_mean(base, trim))
    if fewest == 1:
        return Estimate(value)
    variances, freedoms = np.transpose([_squared_error(side, trim) for side in sides])
    if not variances.any():
        return Estimate(value, value, value)
    shares = variances / variances.sum()
    freedom = 1 / (shares**2 / freedoms).sum()
    margin = float(stats.t.ppf((1 + CONFIDENCE) / 2, freedom) * np.sqrt(variances.sum()))
    return Estimate(value, value - margin, value + margin)


def _squared_error(values: Numbers, trim: float) -> tuple[float, int]:
    """Of a trimmed mean, from the winsorised values, and its degrees of freedom."""
    cut = int(trim * len(values))
    kept = np.sort(values)[cut : len(values) - cut]
    squares = values.clip(kept[0], kept[-1]).var() * len(values)
    return float(squares / (len(kept) * (len(kept) - 1))), len(kept) - 1
