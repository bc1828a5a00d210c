"""Learn courses from the reference, so that none of them scores a specimen that it has seen."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import make_interp_spline

from morphogen.ageing.alignment import Line
from morphogen.ageing.course import Course, Track, fit_course
from morphogen.ageing.fit import Fit
from morphogen.data.splits import fold_numbers
from morphogen.data.timelapse import Array, evenly

_MOST_FOLDS = 10
_MOST_TRACKS = 200  # For one course. More no longer change it.
_COMPARED_TIMES = 12
_AGE_BINS = 12
_WITNESSES = 40
_LEAST_DISTANCE = 0.3  # In units of scatter, most of which is then the allowance for light.
_SLUGGISH = 0.3  # Of the change that the livelier specimens make.
_CORE = 0.6  # The share that is closest to the median path. The rest may have died.


def covered_times(tracks: Sequence[Track]) -> tuple[float, float]:
    """From when to when at least a quarter of the tracks were recorded."""
    start = np.quantile([track.times[0] for track in tracks], 0.25, method="lower")
    end = np.quantile([track.times[-1] for track in tracks], 0.75, method="higher")
    return float(start), float(end)


def plainly_usual(tracks: Sequence[Track]) -> Array:
    """Which tracks to learn a first course from: those that change, and change as most do.

    A course that was learnt from a dead specimen would take the next one for normal.
    """
    times = np.linspace(*covered_times(tracks), _COMPARED_TIMES)
    paths = np.stack([_sampled(track, times) for track in tracks])
    paths /= paths.std((0, 1)) + 1e-4
    paths -= paths.mean(1, keepdims=True)
    change = np.sqrt(np.square(paths).mean((1, 2)))
    lively = change >= _SLUGGISH * np.quantile(change, 0.8)
    distance = np.sqrt(np.square(paths - np.median(paths[lively], 0)).mean((1, 2)))
    furthest = np.quantile(distance[lively], _CORE, method="inverted_cdf")
    return np.asarray(lively & (distance <= furthest))


def _sampled(track: Track, times: Array) -> Array:
    line = make_interp_spline(track.times, track.features, k=1)
    return np.asarray(line(times.clip(track.times[0], track.times[-1])))


def deal_folds(groups: Array, reference: Array) -> Array:
    """A fold for every specimen. Each group has one, and the reference's are spread evenly.

    A reference that is one group, such as one plate, can only be split by specimen.
    """
    if len(set(groups[reference])) == 1:
        groups = np.arange(len(groups))
    count = min(_MOST_FOLDS, len(set(groups[reference])))
    fold_of_group = np.zeros(groups.max() + 1, int)
    for chosen in (~reference, reference):
        fold_of_group[groups[chosen]] = fold_numbers(groups[chosen], count)
    return np.asarray(fold_of_group[groups])


def held_out_courses(
    tracks: Sequence[Track], reference: Array, usual: Array, folds: Array, lighting: Array
) -> list[Course]:
    """For each fold, the course of the `usual` reference specimens in the other folds."""
    start, end = covered_times([tracks[index] for index in np.flatnonzero(usual).tolist()])
    courses = []
    for fold in range(folds.max() + 1):
        # The last choice is for a reference of one specimen, which is then not scored.
        choices = (usual & (folds != fold), reference & (folds != fold), reference)
        teachers = np.flatnonzero(next(choice for choice in choices if choice.any())).tolist()
        spread = evenly(len(teachers), min(len(teachers), _MOST_TRACKS))
        courses.append(fit_course([tracks[teachers[i]] for i in spread], start, end, lighting))
    return courses


class Yardstick:
    """What usual reference specimens do, on courses that did not see them."""

    def __init__(self, fits: Sequence[Fit]) -> None:
        self.witnesses = [fits[index] for index in evenly(len(fits), min(len(fits), _WITNESSES))]
        ages = np.concatenate([fit.track.times for fit in fits])
        distances = np.concatenate([fit.distances for fit in fits])
        bins = np.array_split(ages.argsort(), min(_AGE_BINS, len(ages)))
        self.ages = [ages[chosen].mean() for chosen in bins]
        # Where specimens are nearly alike, as on bare agar, any speck would be far.
        least = max(_LEAST_DISTANCE, np.median(distances))
        self.distances = [max(least, np.median(distances[chosen])) for chosen in bins]

    def excess(self, fit: Fit, line: Line) -> Array:
        """Each frame's distance over the usual one, at the age that `line` gives it."""
        usual = np.interp(line(fit.track.times), self.ages, self.distances)
        return np.asarray(fit.distances / usual)

    def least_progress(self, first_age: float, last_age: float) -> float:
        """The share of the course's change between two ages that nine in ten of them make.

        Specimens that develop in steps rest between them, while their mean moves smoothly on.
        """
        shares = []
        for fit in self.witnesses:
            ages = fit.line(fit.track.times)
            shares.append(fit.progress(fit.line, (ages >= first_age) & (ages <= last_age)))
        return np.nan if np.isnan(shares).all() else float(np.nanquantile(shares, 0.1))
