"""Shares and agreement in a table of raters by clips, where NaN is no answer."""

import numpy as np
from scipy import stats

from morphogen.data.timelapse import Array
from morphogen.stats.intervals import CONFIDENCE, Estimate

_RESAMPLES = 2000


def crossed_share(hits: Array) -> Estimate:
    """The share of ones, with an interval that holds for other clips and other raters.

    Answers on one clip, and by one rater, are not independent. So this is Wilson's interval for
    the number of independent answers that would be as precise.
    """
    answered = ~np.isnan(hits)
    count = int(answered.sum())
    if not count:
        return Estimate()
    hits = hits[answered.any(1)][:, answered.any(0)]
    raters, clips = hits.shape
    share = float(np.nanmean(hits))
    if raters == 1 or clips == 1 or share in (0, 1):
        return wilson(share, clips, stats.norm.ppf((1 + CONFIDENCE) / 2))
    deviations = np.nan_to_num(hits - share) / count
    of_clips = np.square(deviations.sum(0)).sum() * clips / (clips - 1)
    of_raters = np.square(deviations.sum(1)).sum() * raters / (raters - 1)
    residuals = hits - np.nanmean(hits, 0) - np.nanmean(hits, 1)[:, None] + share
    in_both = np.nanmean(np.square(residuals)) / ((raters - 1) * (clips - 1))
    of_raters = max(of_raters - in_both, 0)
    variance = max(of_clips + of_raters, share * (1 - share) / count)
    # Welch and Satterthwaite: few raters say little about how much raters differ.
    doubt = (variance - of_raters) ** 2 / (clips - 1) + of_raters**2 / (raters - 1)
    quantile = stats.t.ppf((1 + CONFIDENCE) / 2, variance**2 / doubt)
    return wilson(share, share * (1 - share) / variance, quantile)


def wilson(share: float, count: float, quantile: float) -> Estimate:
    pull = quantile**2 / count
    centre = (share + pull / 2) / (1 + pull)
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Estimate(share, max(float(centre - margin), 0), min(float(centre + margin), 1))


def agreement(calls: Array) -> tuple[float, Estimate]:
    """How often two raters agree on a clip, and Fleiss' kappa with its interval over clips.

    Both are NaN without a clip that two raters answered. Kappa is too if all answers are alike.
    """
    raters = (~np.isnan(calls)).sum(0)
    ones = np.nansum(calls, 0)[raters > 1]
    raters = raters[raters > 1]
    if not len(raters):
        return np.nan, Estimate()
    zeros = raters - ones
    agreeing = (ones * (ones - 1) + zeros * (zeros - 1)) / (raters * (raters - 1))

    def kappa(clips: Array) -> Array:
        share = (ones / raters)[clips].mean(-1)
        disagreement = 2 * share * (1 - share)
        return 1 - (1 - agreeing[clips].mean(-1)) / np.where(disagreement, disagreement, np.nan)

    value = float(kappa(np.arange(len(raters))))
    if np.isnan(value):
        return float(agreeing.mean()), Estimate()
    resampled = kappa(
        np.random.default_rng(0).integers(len(raters), size=(_RESAMPLES, len(raters)))
    )
    low, high = np.nanquantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
    return float(agreeing.mean()), Estimate(value, low, high)
