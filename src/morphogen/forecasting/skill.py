"""Hide the ends of real sequences, and see whether the run foresees them better than guesses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from morphogen.data.timelapse import Array
from morphogen.evaluation.features import Dino
from morphogen.evaluation.resampling import Estimate
from morphogen.forecasting.baselines import Case, Guess, baselines, recorded, stage_numbers
from morphogen.forecasting.forecaster import Forecast, Forecaster
from morphogen.forecasting.scores import FORECAST, Scores, score

_RESAMPLINGS = 2000
_TINY = 1e-9


@dataclass(frozen=True)
class Comparison:
    """One proper score. Lower is better, so a ratio under 1 beats that baseline."""

    errors: dict[str, float]  # The forecast's, and each baseline's.
    ratios: dict[str, Estimate]  # The forecast's error over each baseline's.
    over_best: Estimate
    groups: int


@dataclass(frozen=True)
class Skill:
    sequences: int
    groups: int
    samples: int
    scores: dict[str, Comparison]  # pixels, features and, with labels, stages.
    covered: Estimate
    drift: Estimate  # Change from frame to frame, over the real change.
    notes: list[str]

    @property
    def ideally_covered(self) -> float:
        """How often one more draw lies between the lowest and the highest sample."""
        return (self.samples - 1) / (self.samples + 1)


@dataclass(frozen=True)
class Trial:
    """The forecast of one case, with what really happened at its times."""

    forecast: Forecast
    truth: Array
    scores: Scores


def try_case(forecaster: Forecaster, case: Case, dino: Dino, samples: int, seed: int) -> Trial:
    shown = forecaster.sequence(case.index, case.shown)
    times = forecaster.times_of(case.index)[case.scored]
    forecast = forecaster.forecast(shown, times, samples, seed)
    stages = [stage_numbers(forecaster, own[case.shown :]) for own in forecast.stages]
    guesses = {FORECAST: Guess(forecast.frames[:, case.shown :], np.array(stages))}
    guesses |= baselines(forecaster, case)
    truth = recorded(forecaster, case.index, case.scored)
    scores = score(guesses, shown.frames[-1], truth, dino)
    return Trial(replace(forecast, onsets=[]), truth.frames[0], scores)


def skill_of(scores: Sequence[Scores], groups: Array, samples: int, notes: list[str]) -> Skill:
    """Sum up the cases' scores, with 95% intervals over their groups."""
    comparisons = {}
    for measure, methods in scores[0].errors.items():
        errors = np.array([list(own.errors[measure].values()) for own in scores])
        known = ~np.isnan(errors).any(1)
        if known.any():
            comparisons[measure] = _comparison(list(methods), errors[known], groups[known])
    covered = np.array([[own.covered] for own in scores])
    movements = np.array([[own.movement, own.true_movement] for own in scores])
    return Skill(
        sequences=len(scores),
        groups=len(set(groups)),
        samples=samples,
        scores=comparisons,
        covered=_over_groups(lambda means: means[..., 0], covered, groups),
        drift=_over_groups(_first_over_least, movements, groups),
        notes=notes,
    )


def _comparison(methods: list[str], errors: Array, groups: Array) -> Comparison:
    """`errors` is (cases, methods), with the forecast first."""
    ratios = {
        methods[column]: _over_groups(_first_over_least, errors[:, [0, column]], groups)
        for column in range(1, len(methods))
    }
    means = dict(zip(methods, errors.mean(0).tolist(), strict=True))
    over_best = _over_groups(_first_over_least, errors, groups)
    return Comparison(means, ratios, over_best, len(set(groups)))


def _first_over_least(means: Array) -> Array:
    return (means[..., 0] + _TINY) / (means[..., 1:].min(-1) + _TINY)


def _over_groups(statistic: Callable[[Array], Array], values: Array, groups: Array) -> Estimate:
    """A statistic of the columns' means, with an interval from drawing whole groups anew."""
    distinct, group_of = np.unique(groups, return_inverse=True)
    count = len(distinct)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLINGS)
    weights = draws[:, group_of]
    resampled = statistic(weights @ values / weights.sum(1, keepdims=True))
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    return Estimate(float(statistic(values.mean(0))), low, high, len(values))
