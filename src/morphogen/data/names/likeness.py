"""Settle guesses about names by looking at a few thumbnails.

Thumbnails are compared without their brightness and contrast, which follow the day's light as
much as the specimen. Each test answers None where the pictures do not tell.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from morphogen.data.timelapse import Array, evenly

T = TypeVar("T")
Look = Callable[[int], Array | None]  # A row's thumbnail in the source's units, if it can be read.
Run = Sequence[int]  # Rows, in the order of the field in question.
Seam = tuple[Run, Run]  # Two runs, of which the second may continue the first.

_TRIALS = 8
_NO_DIFFERENCE = 0.02  # In standard deviations of a picture. Rounding makes less.
_CLEARLY_CLOSER = 0.7
_SOMEWHAT_CLOSER = 0.8
_NOT_CLOSER = 0.9
_LIKE_A_STEP = 1.5
_LIKE_A_JUMP = 2.5
_OTHER_LIGHT = 4  # A bright field's background is many times that of fluorescence.
_SAME_LIGHT = 1.25
_OTHER_SPECIMEN = 0.3
_BRIGHT_ON_DARK = 1  # The skewness of a picture's values.


def sample(items: Sequence[T], count: int = _TRIALS) -> list[T]:
    return [items[i] for i in evenly(len(items), min(count, len(items)))]


class Likeness:
    def __init__(self, look: Look) -> None:
        self.look = look

    def distance(self, first: int, second: int, raw: bool = False) -> float:
        """NaN if either cannot be read. With `raw`, brightness and contrast count."""
        one = self.look(first)
        other = self.look(second)
        if one is None or other is None:
            return np.nan
        if raw:
            return float(np.sqrt(np.mean((one - other) ** 2)) / (np.abs(one).mean() + 1e-9))
        return float(np.sqrt(np.mean((_standard(one) - _standard(other)) ** 2)))

    def typical(self, pairs: Sequence[tuple[int, int]], raw: bool = False) -> float:
        distances = [self.distance(first, second, raw) for first, second in pairs]
        known = [distance for distance in distances if not np.isnan(distance)]
        floor = 1e-6 if raw else _NO_DIFFERENCE
        return max(float(np.median(known)), floor) if known else np.nan

    def step(self, runs: Sequence[Run], far: bool = False) -> float:
        """How much neighbours in the runs differ or, with `far`, files half a run apart."""
        long_enough = [run for run in runs if len(run) > (2 if far else 1)]
        pairs = []
        for trial in range(_TRIALS if long_enough else 0):
            run = long_enough[trial * len(long_enough) // _TRIALS]
            lag = max(2, len(run) // 2) if far else 1
            start = (trial * 3 % _TRIALS) * (len(run) - lag) // _TRIALS
            pairs.append((run[start], run[start + lag]))
        return self.typical(pairs)

    def has_order(self, runs: Sequence[Run]) -> bool | None:
        """Whether neighbours are more alike than distant files, as only in time."""
        near = self.step(runs)
        far = self.step(runs, far=True)
        if not far > _NO_DIFFERENCE:
            return None
        return True if near < _CLEARLY_CLOSER * far else False if near > _NOT_CLOSER * far else None

    def is_time(self, runs: Sequence[Run], rival_runs: Sequence[Run]) -> bool:
        """Whether the pictures show that `runs` follow time, and that `rival_runs` do not."""
        own = self.step(runs)
        rival = self.step(rival_runs)
        if own < _CLEARLY_CLOSER * rival:
            return not self.has_order(rival_runs) or bool(self.has_order(runs))
        is_close = own < rival / _CLEARLY_CLOSER
        return is_close and bool(self.has_order(runs)) and self.has_order(rival_runs) is False

    def casts_doubt(self, runs: Sequence[Run], rival_runs: Sequence[Run]) -> bool:
        """Whether anything speaks for `rival_runs` as time, and nothing for `runs`."""
        if self.has_order(runs):
            return False
        is_closer = self.step(rival_runs) < _SOMEWHAT_CLOSER * self.step(runs)
        return bool(
            self.has_order(rival_runs) or (is_closer and self.has_order(rival_runs) is None)
        )

    def persists(self, seams: Sequence[Seam]) -> bool:
        """Whether each file is more like its counterpart in the next run than like its neighbour's.

        Then a run goes through specimens, and the next run shows the same ones later.
        """
        matched = []
        mismatched = []
        usable = [seam for seam in seams if min(map(len, seam)) > 1]
        for trial in range(_TRIALS if usable else 0):
            before, after = usable[trial * len(usable) // _TRIALS]
            at = (trial * 3 % _TRIALS) * (min(len(before), len(after)) - 1) // _TRIALS
            matched += [(before[at], after[at]), (before[at + 1], after[at + 1])]
            mismatched += [(before[at], after[at + 1]), (before[at + 1], after[at])]
        return self.typical(matched) < _CLEARLY_CLOSER * self.typical(mismatched)

    def goes_on(self, seams: Sequence[Seam], by_brightness: bool = True) -> bool | None:
        """Whether each second run continues the first, or shows something else or starts over."""
        chosen = sample(seams, _TRIALS // 2)
        inner = [(run[0], run[1]) for _, run in chosen if len(run) > 1]
        inner += [(run[-2], run[-1]) for run, _ in chosen if len(run) > 1]
        for raw in (False, True) if by_brightness else (False,):
            step = self.typical(inner, raw)
            jump = self.typical([(before[-1], after[0]) for before, after in chosen], raw)
            restart = self.typical([(before[0], after[0]) for before, after in chosen], raw)
            if not raw and not max(jump, restart) > _NO_DIFFERENCE:
                continue
            if jump < _CLEARLY_CLOSER * restart and jump < (_LIKE_A_STEP if raw else 3) * step:
                return True
            starts_over = restart < _CLEARLY_CLOSER * jump
            is_unrelated = jump > _LIKE_A_JUMP * step and jump > _NOT_CLOSER * restart
            return False if starts_over or (is_unrelated and not raw) else None
        return None

    def are_channels(self, pairs: Sequence[tuple[int, int]]) -> bool | None:
        """Whether the pairs are one view in different light, or different views in one light."""
        chosen = sample(pairs)
        ratios = []
        skews = []
        for pair in chosen:
            seen = [look for look in map(self.look, pair) if look is not None]
            levels = [abs(float(np.median(look))) + float(look.std()) + 1e-9 for look in seen]
            ratios.append(max(levels, default=1) / min(levels, default=1))
            skews += [float(np.mean(_standard(look) ** 3)) for look in seen]
        if np.median(ratios) > _OTHER_LIGHT:
            return True
        # Two dyes on one dark background look just like two specimens.
        may_be_dyes = not skews or np.median(skews) > _BRIGHT_ON_DARK
        differ = self.typical(chosen) > _OTHER_SPECIMEN
        return False if differ and np.median(ratios) < _SAME_LIGHT and not may_be_dyes else None


def _standard(thumbnail: Array) -> Array:
    spread = thumbnail.std()
    is_flat = spread <= 1e-4 * np.abs(thumbnail).max()
    return np.zeros_like(thumbnail) if is_flat else (thumbnail - thumbnail.mean()) / spread
