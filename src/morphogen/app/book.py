"""The labels as they stand. A change counts only once it is on disk."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from natsort import natsorted

from morphogen.app.labels import PREDICTED, Labels, marks_elsewhere
from morphogen.app.naming import merged
from morphogen.app.table_file import Notes, TableFile
from morphogen.data.tables import Onset, OnsetTable
from morphogen.data.timelapse import Dataset
from morphogen.errors import require

_MOST_UNDONE = 500

Step = tuple[Labels, int | None]  # The labels to go back to, and the sequence that changes.


class Book:
    """Threads may share it.

    Raises:
        MorphogenError: The table cannot be read, or `stages` go against its onsets.
    """

    def __init__(
        self, dataset: Dataset, file: TableFile, stages: Sequence[str], grades: Sequence[str]
    ) -> None:
        self.file = file
        self._lock = threading.RLock()
        self._undo: deque[Step] = deque(maxlen=_MOST_UNDONE)
        self._redo: deque[Step] = deque()
        notes = file.read_notes()
        self.reviewed = notes.reviewed if file.path.exists() else []
        columns = dataset.grade_columns
        column = columns[0] if columns and "grade" not in columns and not grades else "grade"
        found = self._read(Labels(dataset, [], [], column, {}), stages, starting=True)
        wanted = merged(stages or notes.stages, found.stages)
        named = replace(found, grades=merged(grades or notes.grades, found.grades))
        self.labels = named.with_names(wanted, named.grades)
        self._keep_notes()

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo)

    def refresh(self) -> None:
        """Take up what was written to the table from outside."""
        with self._lock:
            if self.file.has_changed():
                known = self.labels
                found = self._read(known, known.stages, starting=False)
                stages = merged(known.stages, found.stages)
                self.labels = found.with_names(stages, merged(known.grades, found.grades))
                self._undo.clear()  # Going back would also take back those changes.
                self._redo.clear()

    def change(self, edit: Callable[[Labels], Labels], sequence: int | None = None) -> None:
        """Raises MorphogenError if the edit is refused, or cannot be saved."""
        with self._lock:
            self.refresh()
            before = self.labels
            self._save(edit(before))
            self._undo.append((before, sequence))
            self._redo.clear()

    def undo(self) -> int | None:
        """Returns the sequence that changed, if it was one."""
        return self._move(self._undo, self._redo, "undo")

    def redo(self) -> int | None:
        return self._move(self._redo, self._undo, "redo")

    def note_review(self, name: str) -> None:
        """Record that the user worked on this sequence with a proposal in view."""
        with self._lock:
            if name not in self.reviewed:
                self.reviewed.append(name)
                self._keep_notes()

    def _move(self, source: deque[Step], target: deque[Step], action: str) -> int | None:
        with self._lock:
            self.refresh()
            require(source, f"There is nothing to {action}.")
            before = self.labels
            labels, sequence = source[-1]
            self._save(labels)
            source.pop()
            target.append((before, sequence))
            return sequence

    def _save(self, labels: Labels) -> None:
        before = self.labels
        if labels.rows or self.file.path.exists():
            self.file.write(labels.table())
        self.labels = labels
        if (labels.stages, labels.grades) != (before.stages, before.grades):
            self._keep_notes()

    def _keep_notes(self) -> None:
        labels = self.labels
        self.file.write_notes(Notes(list(labels.stages), list(labels.grades), self.reviewed))

    def _read(self, known: Labels, spelling: Sequence[str], starting: bool) -> Labels:
        """The table's labels, with only the stages and grades that are in use."""
        dataset = known.dataset
        table = self.file.read()
        stages = _stages_in_use(dataset, table, spelling)
        spelt = {stage.casefold(): stage for stage in stages}
        rows: dict[str, list[Onset]] = defaultdict(list)
        for row in rows_for(dataset, table, self.file):
            rows[row.sequence].append(replace(row, stage=spelt.get(row.stage.casefold(), "")))
        found = replace(known, stages=stages, rows=dict(rows))
        if starting:
            found = _without_own_labels(found)
        grades = {found.grade(sequence) for sequence in found.dataset} - {""}
        return replace(found, grades=natsorted(grades))


def rows_for(dataset: Dataset, table: OnsetTable, file: TableFile) -> list[Onset]:
    """The rows, with the data's own names and unit of time."""
    require(
        table.unit in ("", dataset.time_unit),
        f"{file.path} is in {table.unit}, and the data's times are in {dataset.time_unit}.",
    )
    return list(table.rows)


def _stages_in_use(dataset: Dataset, table: OnsetTable, spelling: Sequence[str]) -> list[str]:
    listed: dict[str, list[str]] = defaultdict(list)
    for row in table.rows:
        if row.stage:
            listed[row.sequence].append(row.stage)
    stages = list(dataset.stage_names)
    for names in dict.fromkeys(map(tuple, listed.values())):
        stages = merged(stages, names)
    spelt = {name.casefold(): name for name in (*spelling, *dataset.stage_names)}
    return [spelt.get(stage.casefold(), stage) for stage in stages]


def _without_own_labels(labels: Labels) -> Labels:
    """The dataset was loaded with the table, and must not bring back what is cleared from it."""
    column = labels.grade_column
    real = {
        name: [row for row in rows if row.origin != PREDICTED] for name, rows in labels.rows.items()
    }
    staged = {name: rows for name, rows in real.items() if any(row.stage for row in rows)}
    graded = {name for name, rows in real.items() if any(column in row.grades for row in rows)}
    sequences = [
        replace(s, grades={**s.grades, column: ""}) if s.name in graded else s
        for s in labels.dataset
    ]
    dataset = replace(labels.dataset, sequences=sequences)
    return replace(labels, dataset=dataset, elsewhere=marks_elsewhere(dataset, staged))
