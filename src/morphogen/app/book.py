"""The labels as they stand. A change counts only once it is on disk."""

import threading
from collections import deque
from collections.abc import Callable, Sequence

from morphogen.app.labels import Labels
from morphogen.app.naming import merged
from morphogen.app.reading import labels_from, without_own_labels
from morphogen.app.table_file import Notes, TableFile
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
        known = Labels(dataset, stages or notes.stages, grades or notes.grades, column, {})
        self.labels = without_own_labels(labels_from(file.read(), file.path, known))
        self._add_names(known)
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
                self.labels = labels_from(self.file.read(), self.file.path, known)
                self._add_names(known)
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

    def _add_names(self, known: Labels) -> None:
        """Those that no label has yet."""
        found = self.labels
        stages = merged(known.stages, found.stages)
        self.labels = found.with_names(stages, merged(known.grades, found.grades))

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
