"""One sitting: the labels, the model that learns from them, and what the page shows of both."""

import threading

from morphogen.app.book import Book
from morphogen.app.frames import Frames
from morphogen.app.full_model import FullModel
from morphogen.app.labels import Labels
from morphogen.app.marks import is_finished, is_started
from morphogen.app.messages import (
    Detail,
    Edit,
    Entry,
    ModelState,
    Names,
    Overview,
    Review,
    Status,
    View,
)
from morphogen.app.naming import checked_names
from morphogen.app.proposer import Proposer
from morphogen.data.timelapse import TimeLapse

_RECENT = 10  # Proposals that the page counts.
_ORDER: tuple[Status, ...] = ("unfinished", "open", "done", "excluded")


class Session:
    """Each method that takes the index of a sequence returns the view of it."""

    def __init__(self, title: str, book: Book, device: str = "auto") -> None:
        self.title = title
        self.book = book
        self.dataset = book.labels.dataset
        self.frames = Frames(self.dataset)
        self.proposer = Proposer(book.labels, device)
        self.full_model = FullModel(book.file.path.parent, device)
        self._lock = threading.Lock()
        self._seen = book.labels
        self._changes = 0
        self._statuses = [_status(book.labels, sequence) for sequence in self.dataset]

    def start(self) -> None:
        """Begin the slow work, of which sharp pictures are wanted first."""
        try:
            self.frames.open_source()
        finally:
            self.proposer.start()

    def version(self) -> str:
        """Changes whenever a view would."""
        self.book.refresh()
        self._take_up(self.book.labels)
        proposer = self.proposer
        parts = (self._changes, proposer.revision, len(proposer.features), bool(proposer.error))
        states = (
            proposer.is_learning,
            self.full_model.progress.step,
            self.frames.recordings is None,
        )
        return "-".join(map(str, (*parts, *states, proposer.is_idle)))

    def open(self, index: int | None) -> View:
        """Without an index, the sequence that is to be labelled next."""
        self.version()
        if index is None:
            index = self._entries(self.book.labels)[0].index
        self.proposer.update(self.book.labels, index)
        return self.view(index)

    def edit(self, index: int, edit: Edit) -> View:
        """Raises MorphogenError if the edit is refused, or cannot be saved."""
        sequence = self.dataset[index]

        def applied(labels: Labels) -> Labels:
            if edit.marks:
                labels = labels.with_marks(sequence, edit.marks)
            if edit.grade is not None:
                labels = labels.with_grade(sequence, edit.grade)
            if edit.exclude is not None:
                labels = labels.with_exclusion(sequence, edit.exclude)
            return labels

        self.book.change(applied, index)
        if edit.proposed:
            self.book.note_review(sequence.name)
        return self.open(index)

    def rename(self, index: int, names: Names) -> View:
        stages = checked_names(names.stages, "stage")
        grades = checked_names(names.grades, "grade")
        self.book.change(lambda labels: labels.with_names(stages, grades))
        return self.open(index)

    def undo(self, index: int) -> View:
        """The view is of the sequence that changed."""
        changed = self.book.undo()
        return self.open(index if changed is None else changed)

    def redo(self, index: int) -> View:
        changed = self.book.redo()
        return self.open(index if changed is None else changed)

    def train(self, index: int) -> View:
        self.full_model.start(self.book.labels)
        return self.view(index)

    def view(self, index: int) -> View:
        version = self.version()  # First, so that a change from here on is sent again.
        labels = self.book.labels
        proposer = self.proposer
        model = ModelState(
            len(proposer.features),
            proposer.learnt_from,
            proposer.is_learning,
            proposer.is_idle,
            proposer.error,
        )
        overview = Overview(
            version=version,
            title=self.title,
            table=str(self.book.file.path),
            unit=self.dataset.time_unit,
            synthetic=self.dataset.synthetic,
            full_size=self.frames.recordings is not None,
            stages=labels.stages,
            grades=labels.grades,
            sequences=self._entries(labels),
            reviews=self._reviews(labels),
            model=model,
            training=self.full_model.progress,
            can_undo=self.book.can_undo,
            can_redo=self.book.can_redo,
        )
        return View(overview, self._detail(labels, index))

    def _take_up(self, labels: Labels) -> None:
        with self._lock:
            if labels is not self._seen:
                self._seen = labels
                self._statuses = [_status(labels, sequence) for sequence in self.dataset]
                self._changes += 1
                self.proposer.update(labels)

    def _entries(self, labels: Labels) -> list[Entry]:
        guesses = self.proposer.guesses
        entries = []
        for index, (sequence, status) in enumerate(zip(self.dataset, self._statuses, strict=True)):
            guess = guesses.get(index) if status == "open" else None
            doubt = round(guess.uncertainty, 3) if guess else None
            entries.append(Entry(index, sequence.name, status, labels.grade(sequence), doubt))
        return sorted(entries, key=_turn)

    def _reviews(self, labels: Labels) -> list[Review]:
        done = {
            sequence.name: sequence
            for sequence, status in zip(self.dataset, self._statuses, strict=True)
            if status == "done"
        }
        reviews = []
        for name in [name for name in self.book.reviewed if name in done][-_RECENT:]:
            origins = [mark.origin for mark in labels.marks(done[name]) if mark]
            reviews.append(Review(name, len(origins), origins.count("placed")))
        return reviews

    def _detail(self, labels: Labels, index: int) -> Detail:
        sequence = self.dataset[index]
        marks = labels.marks(sequence)
        guess = self.proposer.guess(index, marks)
        lasting = self.proposer.lasting_change(index)
        others = {k: v for k, v in sequence.grades.items() if k != labels.grade_column}
        facts = {"group": sequence.group, **sequence.conditions, **others}
        return Detail(
            index=index,
            name=sequence.name,
            facts={title: value for title, value in facts.items() if value},
            times=sequence.times.tolist(),
            change=self.frames.change(index).round(2).tolist(),
            lasting_change=None if lasting is None else lasting.astype(float).round(2).tolist(),
            marks=marks,
            proposal=guess.frames if guess else None,
            grade=labels.grade(sequence),
            excluded=labels.is_excluded(sequence),
        )


def _status(labels: Labels, sequence: TimeLapse) -> Status:
    marks = labels.marks(sequence)
    if labels.is_excluded(sequence):
        return "excluded"
    if is_finished(marks) or (not marks and labels.grade(sequence)):
        return "done"
    return "unfinished" if is_started(marks) else "open"


def _turn(entry: Entry) -> tuple[int, float]:
    """The least certain come first, and those without a proposal after all that have one."""
    return _ORDER.index(entry.status), 1 if entry.uncertainty is None else -entry.uncertainty
