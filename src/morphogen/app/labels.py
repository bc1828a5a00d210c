"""All labels at one moment: the table's rows, over what the data's other files say."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from morphogen.app.marks import Mark, Marks, clash, frame_at
from morphogen.app.naming import renamed, spelt_as
from morphogen.data.tables import Onset, OnsetTable
from morphogen.data.timelapse import Dataset, TimeLapse
from morphogen.errors import MorphogenError, require

PENDING = "pending"  # The origin of a stage that is not marked yet.
PREDICTED = "predicted"


@dataclass(frozen=True)
class Labels:
    """Never changed, so that undo keeps earlier ones and threads can share them.

    `rows` are by sequence, and include those of sequences that the data lacks. `elsewhere` has
    the onsets that other files give, by sequence and by stage in lower case.
    """

    dataset: Dataset
    stages: Sequence[str]
    grades: Sequence[str]
    grade_column: str
    rows: Mapping[str, Sequence[Onset]]
    elsewhere: Mapping[str, Mapping[str, Mark]] = field(default_factory=dict)

    def marks(self, sequence: TimeLapse) -> Marks:
        own = {row.stage: row for row in self._stage_rows(sequence.name)}
        if not own:
            known = self.elsewhere.get(sequence.name, {})
            return [known.get(stage.casefold()) for stage in self.stages]
        return [
            _mark(own[stage], sequence) if stage in own else Mark(None) for stage in self.stages
        ]

    def grade(self, sequence: TimeLapse) -> str:
        rows = [row for row in self.rows.get(sequence.name, ()) if row.origin != PREDICTED]
        given = [row.grades.get(self.grade_column) for row in rows]
        grade = next(filter(None, given), sequence.grades.get(self.grade_column, ""))
        return spelt_as(grade, self.grades)

    def is_excluded(self, sequence: TimeLapse) -> bool:
        return sequence.excluded or self.is_excluded_here(sequence)

    def is_excluded_here(self, sequence: TimeLapse) -> bool:
        return any(row.exclude for row in self.rows.get(sequence.name, ()))

    def table(self) -> OnsetTable:
        rows = [row for own in self.rows.values() for row in own]
        return OnsetTable(self.dataset.time_unit, rows)

    def with_marks(self, sequence: TimeLapse, changes: Mapping[str, Mark | None]) -> "Labels":
        """Raises MorphogenError for an unknown stage or frame, or onsets out of order."""
        before = self.marks(sequence)
        marks = list(before)
        for stage, mark in changes.items():
            require(stage in self.stages, f"There is no stage {stage} any more.")
            frame = mark and mark.frame
            require(0 <= (frame or 0) < len(sequence), f"{sequence.name} has no such frame.")
            marks[self.stages.index(stage)] = mark
        self._require_order(marks, list(changes))
        facts = self._facts(sequence.name)
        kept = {row.stage: row for row in self._stage_rows(sequence.name)}
        rows = [
            kept[stage] if stage in kept and mark == was else _row(facts, stage, mark, sequence)
            for stage, mark, was in zip(self.stages, marks, before, strict=True)
        ]
        if not any(marks) and not self.elsewhere.get(sequence.name):
            rows = [facts]
        return self._with_rows(sequence.name, rows)

    def with_grade(self, sequence: TimeLapse, grade: str) -> "Labels":
        require(not grade or grade in self.grades, f"There is no grade {grade} any more.")
        grades = self._facts(sequence.name).grades | {self.grade_column: grade}
        grades = {title: value for title, value in grades.items() if value}
        rows = self._real_rows(sequence.name) or [self._facts(sequence.name)]
        predicted = [row for row in self.rows.get(sequence.name, ()) if row.origin == PREDICTED]
        graded = [replace(row, grades=grades) for row in rows]
        return self._with_rows(sequence.name, [*graded, *predicted])

    def with_exclusion(self, sequence: TimeLapse, exclude: bool) -> "Labels":
        require(not sequence.excluded, f"Another table excludes {sequence.name}. Change it there.")
        rows = self.rows.get(sequence.name) or [Onset(sequence.name)]
        return self._with_rows(sequence.name, [replace(row, exclude=exclude) for row in rows])

    def with_names(self, stages: Sequence[str], grades: Sequence[str]) -> "Labels":
        """A name that is replaced in its place keeps its labels. A new stage is pending.

        Raises:
            MorphogenError: A name that is in use would go, or onsets would be out of order.
        """
        new_stages = renamed(self.stages, stages)
        new_grades = renamed(self.grades, grades)
        rows = {
            name: self._renamed_rows(name, stages, new_stages, new_grades) for name in self.rows
        }
        changed = replace(self, stages=stages, grades=grades, rows=rows)
        for name, known in self.elsewhere.items():
            for stage in known:
                require(
                    stage in map(str.casefold, stages),
                    f"{name} has the stage {stage} from another file. Keep it.",
                )
        for sequence in self.dataset:
            grade = changed.grade(sequence)
            require(
                not grade or grade in grades, f"{sequence.name} has the grade {grade}. Keep it."
            )
            if not self._is_out_of_order(sequence):
                require(
                    not changed._is_out_of_order(sequence),
                    f"In that order, the onsets of {sequence.name} would run backwards.",
                )
        return changed

    def _renamed_rows(
        self,
        name: str,
        stages: Sequence[str],
        new_stages: Mapping[str, str],
        new_grades: Mapping[str, str],
    ) -> list[Onset]:
        rows = list(self.rows[name])
        if self._stage_rows(name):
            added = [s for s in stages if s not in self.stages and s not in new_stages.values()]
            rows += [replace(self._facts(name), stage=stage, origin=PENDING) for stage in added]
        kept = []
        for row in rows:
            stage = new_stages.get(row.stage, row.stage)
            if stage and stage not in stages:
                require(math.isnan(row.onset), f"{name} has the stage {stage}. Clear it first.")
                continue
            grades = dict(row.grades)
            grade = spelt_as(grades.get(self.grade_column, ""), self.grades)
            if grade in new_grades:
                grades[self.grade_column] = new_grades[grade]
            kept.append(replace(row, stage=stage, grades=grades))
        kept.sort(key=lambda row: stages.index(row.stage) if row.stage else -1)
        return kept or [self._facts(name)]

    def _is_out_of_order(self, sequence: TimeLapse) -> bool:
        frames = [m.frame for m in self.marks(sequence) if m and m.frame is not None]
        return frames != sorted(frames)

    def _require_order(self, marks: Marks, changed: Sequence[str]) -> None:
        for position in map(self.stages.index, changed):
            other = clash(marks, position)
            if other is not None:
                earlier, later = sorted([position, other])
                raise MorphogenError(
                    f"{self.stages[later]} cannot begin before {self.stages[earlier]}. "
                    f"Move or clear {self.stages[other]} first."
                )

    def _real_rows(self, name: str) -> list[Onset]:
        return [row for row in self.rows.get(name, ()) if row.origin != PREDICTED]

    def _stage_rows(self, name: str) -> list[Onset]:
        """Those that the user gave. Among them, a prediction stands for a stage not yet marked."""
        if not any(row.stage for row in self._real_rows(name)):
            return []
        return [row for row in self.rows[name] if row.stage]

    def _facts(self, name: str) -> Onset:
        """A row with all that the table says of a sequence, and no stage."""
        rows = self.rows.get(name) or [Onset(name)]
        grades = {title: v for row in self._real_rows(name) for title, v in row.grades.items()}
        exclude = any(row.exclude for row in rows)
        blank = replace(rows[0], stage="", onset=math.nan, origin="placed")
        return replace(blank, grades=grades, exclude=exclude)

    def _with_rows(self, name: str, rows: Sequence[Onset]) -> "Labels":
        telling = [row for row in rows if row.stage or replace(row, onset=0) != Onset(name, "", 0)]
        changed = {**self.rows, name: telling}
        return replace(self, rows={key: own for key, own in changed.items() if own})


def _mark(row: Onset, sequence: TimeLapse) -> Mark | None:
    if row.origin in (PENDING, PREDICTED):
        return None
    frame = frame_at(sequence.times, row.onset)
    return Mark(frame, "accepted" if row.origin == "accepted" else "placed")


def _row(facts: Onset, stage: str, mark: Mark | None, sequence: TimeLapse) -> Onset:
    if mark is None:
        return replace(facts, stage=stage, origin=PENDING)
    onset = math.nan if mark.frame is None else float(sequence.times[mark.frame])
    return replace(facts, stage=stage, onset=onset, origin=mark.origin)
