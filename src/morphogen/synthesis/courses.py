"""When stages begin, how long recordings last and which grades they get, as in the real data."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from morphogen.data.timelapse import Array, Dataset
from morphogen.errors import MorphogenError, require
from morphogen.staging.labels import time_spans
from morphogen.synthesis.fates import fate_at, fates_of, no_fates
from morphogen.synthesis.settings import Steering

NEVER = 1e6
_NEIGHBOURS = 5
_MOST_GRADES = 30


def stage_progress(labels: Array, count: int) -> Array:
    """0 to 1 over all stages: each frame's stage, plus how far through that stage it is."""
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    lengths = np.diff(starts, append=len(labels))
    within = (np.arange(len(labels)) - starts.repeat(lengths) + 0.5) / lengths.repeat(lengths)
    return np.asarray((labels + within) / count)


def _within_stage(onsets: Array, labels: Array, share: Array, step: float) -> Array:
    """The same for frames at any moments, so that it does not depend on which are asked for."""
    edges = np.concatenate([[-NEVER], onsets, [NEVER]]).clip(-step / 2, 1 + step / 2)
    began, length = edges[labels], np.diff(edges)[labels].clip(1e-6)
    margin = (step / length / 2).clip(max=0.5)  # Real frames come no closer to an onset.
    return np.asarray(((share - began) / length).clip(margin, 1 - margin))


def own_share(times: Array) -> Array:
    return np.asarray((times - times[0]) / (times[-1] - times[0] or 1))


def grade_names(dataset: Dataset) -> dict[str, list[str]]:
    """The grades of each column that has a few, in order of appearance."""
    found = {
        column: list(dict.fromkeys(s.grades[column] for s in dataset if column in s.grades))
        for column in dataset.grade_columns
    }
    return {column: names for column, names in found.items() if len(names) <= _MOST_GRADES}


@dataclass(frozen=True)
class Course:
    times: Array
    labels: Array
    progress: Array
    apparent_times: Array  # What the generator is told; without labels, time is the only clock.
    grades: Array  # A position among each column's grades, or -1.
    fate: Array


@dataclass(frozen=True)
class Courses:
    """A row of a few numbers for each real sequence. Draws blend similar rows."""

    starts: Array
    durations: Array
    steps: Array  # Between frames, as a share of the duration.
    onsets: Array  # (N, stages - 1), as shares of the duration
    grades: Array  # (N, columns)
    fates: Array  # Empty where there are labels, as the stages then tell the course.
    stage_names: Sequence[str]
    grade_names: dict[str, list[str]]
    labelled: bool

    @classmethod
    def of(
        cls, dataset: Dataset, labels: list[Array], names: Sequence[str], labelled: bool
    ) -> "Courses":
        onsets = []
        for sequence, own in zip(dataset, labels, strict=True):
            share = own_share(sequence.times)
            between = np.concatenate([[-NEVER], (share[1:] + share[:-1]) / 2, [NEVER]])
            onsets.append(between[(own[:, None] < np.arange(1, len(names))).sum(0)])
        columns = grade_names(dataset)
        grades = [
            [found.index(s.grades[c]) if c in s.grades else -1 for c, found in columns.items()]
            for s in dataset
        ]
        return cls(
            np.array([s.times[0] for s in dataset]),
            np.array([s.times[-1] - s.times[0] for s in dataset]),
            1 / (dataset.lengths - 1),
            np.array(onsets),
            np.array(grades, int).reshape(len(dataset), -1),
            no_fates(len(dataset)) if labelled else fates_of(dataset),
            list(names),
            columns,
            labelled,
        )

    def to_json(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            n: v.round(6).tolist() if isinstance(v, np.ndarray) else v for n, v in values.items()
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Courses":
        arrays: dict[str, Any] = {
            n: np.array(stored[n]) for n in ("starts", "durations", "steps", "onsets", "fates")
        }
        arrays["grades"] = np.array(stored["grades"], int)
        return cls(**stored | arrays)

    def draw(self, rng: np.random.Generator, frames: int, steering: Steering) -> Course:
        timeline = np.array([self._stage(name) for name in steering.timeline], int)
        allowed = self._allowed(steering.grade)
        weights = allowed * (self._rarity() if steering.balance else 1)
        # A recording that was cut short says less about a whole development.
        weights = weights * np.minimum(1, np.median(self.steps) / self.steps)
        if len(timeline) and self.labelled:
            gaps = np.abs(self._labels(self.onsets, np.linspace(0, 1, frames)) - timeline).mean(1)
            weights = weights * np.exp(-10 * (gaps - gaps[weights > 0].min()).clip(0))
        row = rng.choice(len(weights), p=weights / weights.sum())
        start, duration, onsets, fate = self._blend(rng, row)
        times = start + duration * np.linspace(0, 1, frames)
        if steering.hours:
            times = np.array(steering.hours, float)
        elif steering.balance and self.labelled:
            times = start + duration * self._rare_moments(rng, onsets, frames)
        if not steering.hours:
            times = times.round(6)
        share, count = (times - start) / duration * steering.pace, len(self.stage_names)
        last = count - 1 if steering.arrest is None else self._stage(steering.arrest)
        altered = len(timeline) or steering.pace != 1 or steering.arrest is not None
        if self.labelled:
            if len(timeline):
                labels, progress = timeline, stage_progress(timeline, count)
            else:
                labels = self._labels(onsets[:last], share)
                progress = (labels + _within_stage(onsets, labels, share, self.steps[row])) / count
            if altered:  # The grade of the course that it was made from would no longer be true.
                row = self._closest(rng, times, labels, allowed)
            return Course(times, labels, progress, times, self.grades[row], fate_at(fate, share))
        progress = stage_progress(timeline, count) if len(timeline) else share
        progress = progress.clip(0, 1 if last == count - 1 else (last + 0.75) / count)
        labels = (progress * count).astype(int).clip(0, count - 1)
        if not (altered or steering.hours):
            labels = time_spans(times, count)
        apparent = start + duration * progress
        return Course(times, labels, progress, apparent, self.grades[row], fate_at(fate, progress))

    @staticmethod
    def _labels(onsets: Array, share: Array) -> Array:
        return np.asarray((onsets[..., None, :] <= share[..., None]).sum(-1))

    def _closest(self, rng: np.random.Generator, times: Array, labels: Array, among: Array) -> int:
        """The graded real sequence that was most nearly in these stages at these times."""
        shares = (times - self.starts[:, None]) / self.durations[:, None]
        gaps = np.abs(self._labels(self.onsets, shares) - labels).mean(1)
        gaps[(among == 0) | (self.grades < 0).all(1)] += NEVER
        return int(rng.choice(np.flatnonzero(gaps == gaps.min())))

    def _blend(self, rng: np.random.Generator, row: int) -> tuple[float, float, Array, Array]:
        """A course between a real one and one of its nearest, so rare kinds keep their share."""
        gaps = np.abs(self.onsets.clip(0, 1.2) - self.onsets[row].clip(0, 1.2)).mean(1)
        gaps += np.abs(np.log(self.durations / self.durations[row]))
        unlike = np.abs(self.fates - self.fates[row]).sum(2).max(1)
        gaps += unlike
        gaps[(self.grades != self.grades[row]).any(1)] = np.inf
        gaps[row] = np.inf
        near = [other for other in np.argsort(gaps)[:_NEIGHBOURS] if gaps[other] < np.inf] or [row]
        other, weight = near[rng.integers(len(near))], rng.uniform(0, 0.5)
        weight /= max(1, unlike[other]) ** 2  # No specimen is half dead.
        ours, theirs = self.onsets[row], self.onsets[other]
        both = (np.abs(ours) < NEVER) & (np.abs(theirs) < NEVER)
        # A real onset is only known to lie between two frames.
        jitter = rng.uniform(-0.5, 0.5, len(ours)) * self.steps[row]
        onsets = np.sort(np.where(both, ours + weight * (theirs - ours), ours) + jitter)
        start, duration, fate = (
            v[row] + weight * (v[other] - v[row]) for v in (self.starts, self.durations, self.fates)
        )
        return start, duration, onsets, fate

    def _stage(self, name: str | int) -> int:
        return _position(str(name), self.stage_names, "stage")

    def _allowed(self, grade: str | int | None) -> Array:
        """1 for the rows with the wanted grade: "B", or "TE=A,ICM=B" among several columns."""
        allowed, columns = np.ones(len(self.starts)), list(self.grade_names)
        for part in [] if grade is None else str(grade).split(","):
            require(columns, "This run was trained without grades, so --grade cannot steer it.")
            column, _, value = part.rpartition("=")
            require(
                column or len(columns) == 1,
                f"This run has the grades {' and '.join(columns)}. Write {columns[0]}={value}.",
            )
            index = _position(column, columns, "grade column") if column else 0
            allowed *= self.grades[:, index] == _position(
                value, self.grade_names[columns[index]], "grade"
            )
        require(allowed.any(), f"No real sequence had the grades {grade}.")
        return allowed

    def _rarity(self) -> Array:
        """Weights under which each grade is drawn as often as the real data lacks it."""
        graded = np.asarray((self.grades >= 0).any(1))
        if not graded.any():
            return np.ones(len(graded))
        _, kind, counts = np.unique(
            self.grades[graded], axis=0, return_inverse=True, return_counts=True
        )
        weights = np.zeros(len(graded))
        weights[graded] = (_lack(counts) / counts)[kind.ravel()]
        return weights

    def _rare_moments(self, rng: np.random.Generator, onsets: Array, frames: int) -> Array:
        """Frame times that dwell on rare stages. The development itself stays a plausible one."""
        grid = np.linspace(0, 1, 101)
        per_row = self._labels(self.onsets, grid)
        frames_of = np.bincount(
            per_row.ravel(), (1 / self.steps).repeat(len(grid)), len(self.stage_names)
        )
        density = (_lack(frames_of) / np.maximum(frames_of, 1))[self._labels(onsets, grid)]
        total = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])])
        return np.interp((np.arange(frames) + rng.random()) / frames, total / total[-1], grid)

    def grades_of(self, course: Course) -> dict[str, str]:
        pairs = zip(self.grade_names.items(), course.grades, strict=True)
        return {column: names[index] for (column, names), index in pairs if index >= 0}


def _lack(counts: Array) -> Array:
    return np.asarray(1.05 * counts.max() - counts)


def _position(name: str, names: Sequence[str], what: str) -> int:
    for index, known in enumerate(names):
        if known.casefold() == name.strip().casefold():
            return index
    raise MorphogenError(f"This run has no {what} '{name}'. It has {', '.join(names)}.")
