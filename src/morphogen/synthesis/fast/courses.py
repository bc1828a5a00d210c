"""When stages begin, how long recordings last and which grades they get, as in the real data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from morphogen.data.timelapse import Array, Dataset
from morphogen.staging.labels import time_spans
from morphogen.synthesis.fast.grades import Grades, lack, position_of
from morphogen.synthesis.fast.progress import (
    NEVER,
    labels_at,
    onsets_of,
    stage_progress,
    within_stage,
)
from morphogen.synthesis.settings import Steering

_NEIGHBOURS = 5
_LATEST_ONSET = 1.2  # In comparisons, a stage that is never reached begins just after the end.
_TIMELINE_SHARPNESS = 10  # A course a tenth of a stage further from a timeline is e times rarer.
_ARREST_DEPTH = 0.75  # How far into a span of time an arrested specimen gets.
_DECIMALS = 6


class Blend(NamedTuple):
    """A place between two real sequences."""

    row: int
    other: int
    weight: float  # 0 is the first.

    def of(self, values: Array) -> Any:
        return values[self.row] + self.weight * (values[self.other] - values[self.row])


@dataclass(frozen=True)
class Course:
    """How one generated specimen develops."""

    times: Array
    labels: Array
    progress: Array
    apparent_times: Array  # What the generator is told; without labels, time is the only clock.
    grades: Array  # A position among each column's grades, or -1.
    timing: Blend  # The real sequences that it takes its timing from.
    kin: int  # The real sequence whose kind it is of. Only a grade or balancing changes that.


@dataclass(frozen=True)
class Courses:
    """A row of a few numbers for each real sequence. Draws blend similar rows."""

    starts: Array
    durations: Array
    steps: Array  # Between frames, as a share of the duration.
    onsets: Array  # (N, stages - 1), as shares of the duration.
    grades: Grades
    stage_names: Sequence[str]
    labelled: bool

    @classmethod
    def of(
        cls, dataset: Dataset, labels: list[Array], names: Sequence[str], labelled: bool
    ) -> Self:
        pairs = zip(labels, dataset, strict=True)
        return cls(
            starts=np.array([s.times[0] for s in dataset]),
            durations=np.array([s.times[-1] - s.times[0] for s in dataset]),
            steps=1 / (dataset.lengths - 1),
            onsets=np.array([onsets_of(own, s.times, len(names)) for own, s in pairs]),
            grades=Grades.of(dataset),
            stage_names=list(names),
            labelled=labelled,
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "starts": self.starts.round(_DECIMALS).tolist(),
            "durations": self.durations.round(_DECIMALS).tolist(),
            "steps": self.steps.round(_DECIMALS).tolist(),
            "onsets": self.onsets.round(_DECIMALS).tolist(),
            "grades": self.grades.rows.tolist(),
            "grade_names": self.grades.names,
            "stage_names": self.stage_names,
            "labelled": self.labelled,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any], **further: Any) -> Self:
        return cls(
            starts=np.array(stored["starts"]),
            durations=np.array(stored["durations"]),
            steps=np.array(stored["steps"]),
            onsets=np.array(stored["onsets"]),
            grades=Grades(stored["grade_names"], np.array(stored["grades"], int)),
            stage_names=stored["stage_names"],
            labelled=stored["labelled"],
            **further,
        )

    @property
    def span(self) -> tuple[float, float]:
        return float(self.starts.min()), float((self.starts + self.durations).max())

    def draw(self, rng: np.random.Generator, frames: int, steering: Steering) -> Course:
        timeline = np.array([self._stage(name) for name in steering.timeline], int)
        kin, row = self._pick(rng, steering, timeline)
        timing = self._blend(rng, row)
        onsets = self._blended_onsets(rng, timing)
        start = timing.of(self.starts)
        duration = timing.of(self.durations)
        if steering.hours:
            times = np.array(steering.hours, float)
        else:
            moments = np.linspace(0, 1, frames)
            if steering.balance and self.labelled:
                moments = self._rare_moments(rng, onsets, frames)
            times = (start + duration * moments).round(_DECIMALS)
        shares = (times - start) / duration * steering.pace
        count = len(self.stage_names)
        last = count - 1 if steering.arrest is None else self._stage(steering.arrest)
        altered = len(timeline) > 0 or steering.pace != 1 or steering.arrest is not None

        if not self.labelled:
            progress = stage_progress(timeline, count) if len(timeline) else shares
            progress = progress.clip(0, 1 if last == count - 1 else (last + _ARREST_DEPTH) / count)
            if altered or steering.hours:
                labels = (progress * count).astype(int).clip(0, count - 1)
            else:
                labels = time_spans(times, count)
            apparent = start + duration * progress
            return Course(times, labels, progress, apparent, self.grades.rows[row], timing, kin)

        if len(timeline):
            labels = timeline
            progress = stage_progress(timeline, count)
        else:
            labels = labels_at(onsets[:last], shares)
            progress = (labels + within_stage(onsets, labels, shares, self.steps[row])) / count
        if altered:  # The grade of the course that it was made from would no longer be true.
            row = self._closest(rng, times, labels, self.grades.allowed(steering.grade))
        return Course(times, labels, progress, times, self.grades.rows[row], timing, kin)

    def _pick(self, rng: np.random.Generator, steering: Steering, timeline: Array) -> list[int]:
        """Two rows: the specimen's kin, and one that suits the timeline, if there is one."""
        weights = self.grades.allowed(steering.grade).astype(float)
        if steering.balance:
            weights *= self.grades.rarity()
        # A recording that was cut short says less about a whole development.
        weights *= np.minimum(1, np.median(self.steps) / self.steps)
        suiting = weights
        if len(timeline) and self.labelled:
            labels = labels_at(self.onsets, np.linspace(0, 1, len(timeline)))
            gaps = np.abs(labels - timeline).mean(1)
            excess = (gaps - gaps[weights > 0].min()).clip(0)
            suiting = weights * np.exp(-_TIMELINE_SHARPNESS * excess)
        luck = rng.random()
        totals = (weights.cumsum(), suiting.cumsum())
        return [int(total.searchsorted(luck * total[-1], "right")) for total in totals]

    def _blend(self, rng: np.random.Generator, row: int) -> Blend:
        """Between a real course and one of its nearest, so that rare kinds keep their share."""
        gaps = self._gaps_from(row)
        gaps[~self.grades.same_as(row)] = np.inf
        gaps[row] = np.inf
        near = [other for other in np.argsort(gaps)[:_NEIGHBOURS] if gaps[other] < np.inf] or [row]
        return Blend(row, near[rng.integers(len(near))], rng.uniform(0, 0.5))

    def _gaps_from(self, row: int) -> Array:
        onsets = self.onsets.clip(0, _LATEST_ONSET)
        in_onsets = np.abs(onsets - onsets[row]).mean(1)
        return np.asarray(in_onsets + np.abs(np.log(self.durations / self.durations[row])))

    def _blended_onsets(self, rng: np.random.Generator, blend: Blend) -> Array:
        seen_in_both = (np.abs(self.onsets[[blend.row, blend.other]]) < NEVER).all(0)
        onsets = np.where(seen_in_both, blend.of(self.onsets), self.onsets[blend.row])
        # A real onset is only known to lie between two frames.
        jitter = rng.uniform(-0.5, 0.5, len(onsets)) * self.steps[blend.row]
        return np.sort(onsets + jitter)

    def _closest(self, rng: np.random.Generator, times: Array, labels: Array, among: Array) -> int:
        """The graded real sequence that was most nearly in these stages at these times."""
        shares = (times - self.starts[:, None]) / self.durations[:, None]
        gaps = np.abs(labels_at(self.onsets, shares) - labels).mean(1)
        gaps[~(among & self.grades.graded)] += NEVER
        return int(rng.choice(np.flatnonzero(gaps == gaps.min())))

    def _rare_moments(self, rng: np.random.Generator, onsets: Array, frames: int) -> Array:
        """Frame times that dwell on rare stages. The development itself stays a plausible one."""
        grid = np.linspace(0, 1, 101)
        real_labels = labels_at(self.onsets, grid).ravel()
        frames_each = (1 / self.steps).repeat(len(grid))
        stage_frames = np.bincount(real_labels, frames_each, len(self.stage_names))
        density = (lack(stage_frames) / np.maximum(stage_frames, 1))[labels_at(onsets, grid)]
        total = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])])
        return np.interp((np.arange(frames) + rng.random()) / frames, total / total[-1], grid)

    def _stage(self, name: str | int) -> int:
        return position_of(str(name), self.stage_names, "stage")
