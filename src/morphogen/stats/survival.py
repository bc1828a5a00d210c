"""Times to an event that some specimens were not watched long enough to reach."""

from dataclasses import dataclass
from math import nan
from warnings import catch_warnings

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from morphogen.stats.intervals import CONFIDENCE, Estimate, Groups, Numbers


@dataclass(frozen=True)
class Waits:
    """When each event happened or, where `reached` is false, when watching for it ended."""

    times: Numbers
    reached: NDArray[np.bool_]

    def by_group(self, groups: Groups) -> "Waits":
        """One wait for each group: its median, or its last time if half did not get there."""
        times = []
        reached = []
        for group in np.unique(groups):
            own = Waits(self.times[groups == group], self.reached[groups == group])
            median = own._plain_median()
            reached.append(not np.isnan(median))
            times.append(median if reached[-1] else own.times.max())
        return Waits(np.array(times, float), np.array(reached, bool))

    def median(self) -> Estimate:
        """Kaplan and Meier's median, with Brookmeyer and Crowley's interval.

        The waits must be independent, as `by_group` makes them. A median or bound that lies after
        the end of watching is NaN.
        """
        if not self.reached.any():
            return Estimate()
        waiting = stats.ecdf(self._censored()).sf
        with catch_warnings(action="ignore"):  # The band is undefined where none or all wait.
            band = waiting.confidence_interval(CONFIDENCE, method="log-log")
        times = waiting.quantiles
        value = _halfway(times, waiting.probabilities)
        if len(self.times) == 1:
            return Estimate(value)
        lower, upper = (
            np.where(np.isnan(bound.probabilities), waiting.probabilities, bound.probabilities)
            for bound in (band.low, band.high)
        )
        return Estimate(value, _halfway(times, lower), _halfway(times, upper))

    def p_value(self, other: "Waits") -> float:
        """Of the log-rank test that both sets of independent waits are alike."""
        if min(len(self.times), len(other.times)) < 2:
            return nan
        if not (self.reached.any() or other.reached.any()):
            return nan
        with catch_warnings(action="ignore"):  # With every event at one time, there is no test.
            return float(stats.logrank(self._censored(), other._censored()).pvalue)

    def _censored(self) -> stats.CensoredData:
        return stats.CensoredData.right_censored(self.times, ~self.reached)

    def _plain_median(self) -> float:
        if self.reached.all():
            return float(np.median(self.times))
        return self.median().value


def _halfway(times: Numbers, waiting: Numbers) -> float:
    """When a falling curve crosses one half: the middle of any stretch that it spends there."""
    at_or_below = times[waiting <= 0.5 + 1e-9]
    below = times[waiting < 0.5 - 1e-9]
    if not len(at_or_below):
        return nan
    return float((at_or_below[0] + below[0]) / 2 if len(below) else at_or_below[0])
