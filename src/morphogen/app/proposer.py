"""Two background threads: one looks at the sequences, and one learns from the labels."""

import logging
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from morphogen.app.labels import Labels
from morphogen.app.marks import Marks, is_finished, is_started
from morphogen.data.timelapse import Array
from morphogen.errors import MorphogenError

if TYPE_CHECKING:
    from torch import Tensor

    from morphogen.app.proposals import Guess, QuickModel
    from morphogen.staging.features import Features

_GROWTH = 1.5  # The model is fitted again when it has this many times more sequences to draw on.
_ENOUGH_FOR_NUISANCE = 8
_LASTING_CHANGE = 2  # The column of `Features.change`.
log = logging.getLogger(__name__)


class Proposer:
    """Keeps `guesses` in step with the labels. The page never waits for it."""

    def __init__(self, labels: Labels, device: str) -> None:
        self.features: dict[int, Features] = {}
        self.guesses: dict[int, Guess] = {}
        self.model: QuickModel | None = None
        self.error = ""
        self.revision = 0  # Rises with every new set of guesses.
        self._labels = labels
        self._device = device
        self._open = 0
        self._marked: dict[int, Marks] = {}
        self._learnt: dict[int, Marks] = {}
        self._nuisance: Tensor | None = None
        self._has_news = False
        self._is_fitting = False
        self._stopping = False
        self._changed = threading.Condition()
        self._threads = [
            threading.Thread(target=self._reporting, args=(work,), daemon=True)
            for work in (self._look, self._learn)
        ]
        self.update(labels)

    @property
    def is_learning(self) -> bool:
        """Whether there are labels that the guesses do not reflect yet."""
        return self._marked != self._learnt and not self.error

    @property
    def is_idle(self) -> bool:
        """Whether nothing will change until the labels do."""
        with self._changed:
            is_busy = self._threads[0].is_alive() or self._is_fitting or self._has_work()
            return bool(self.error) or not is_busy

    @property
    def learnt_from(self) -> int:
        return len(self._learnt)

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join()

    def update(self, labels: Labels, opened: int | None = None) -> None:
        """Take up new labels. The sequence that is open teaches nothing until it is finished."""
        opened = self._open if opened is None else opened
        marked = {}
        for index, sequence in enumerate(labels.dataset):
            marks = labels.marks(sequence)
            is_ready = is_finished(marks) or (is_started(marks) and index != opened)
            if is_ready and not labels.is_excluded(sequence):
                marked[index] = marks
        if not any(mark and mark.frame for marks in marked.values() for mark in marks):
            marked = {}  # No change of stage has been shown yet.
        with self._changed:
            if list(labels.stages) != list(self._labels.stages):
                self.guesses = {}
                self.model = None
                self._learnt = {}
            self._labels = labels
            self._open = opened
            self._marked = marked
            self._changed.notify_all()

    def guess(self, index: int, marks: Marks) -> "Guess | None":
        """The onsets of one sequence, keeping to its `marks`."""
        with self._changed:
            model = self.model
            guess = self.guesses.get(index)
        if model is None or guess is None or is_finished(marks) or len(marks) != model.count:
            return None
        return model.following(index, marks, guess)

    def lasting_change(self, index: int) -> Array | None:
        features = self.features.get(index)
        return None if features is None else features.change[:, _LASTING_CHANGE].exp().numpy()

    def _reporting(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:  # Labelling goes on without proposals.
            self.error = str(error) or type(error).__name__
            expected = isinstance(error, MorphogenError | OSError)
            log.warning("There are no proposals: %s", self.error, exc_info=not expected)

    def _look(self) -> None:
        from morphogen.staging.features import FeatureCache
        from morphogen.staging.nuisance import measure_nuisance
        from morphogen.training.device import choose_runtime

        dataset = self._labels.dataset
        cache = FeatureCache(dataset, choose_runtime(self._device))
        self._add({i: cache[i] for i in range(len(dataset)) if cache.has(i)}, True)
        announced = len(self.features)
        while not self._stopping:
            index = self._most_wanted(range(len(dataset)))
            has_enough = index is None or len(self.features) >= _ENOUGH_FOR_NUISANCE
            if self._nuisance is None and has_enough and index != self._open:
                self._nuisance = measure_nuisance(cache, list(self.features))
                self._add({}, True)
            if index is None:
                return
            count = len(self.features) + 1
            is_news = index == self._open or count >= min(_GROWTH * announced, len(dataset))
            announced = count if is_news else announced
            self._add({index: cache[index]}, is_news)

    def _most_wanted(self, indices: Sequence[int]) -> int | None:
        wanted = (self._open, *self._marked, *indices)
        return next((index for index in wanted if index not in self.features), None)

    def _add(self, features: "dict[int, Features]", is_news: bool) -> None:
        with self._changed:
            self.features = self.features | features
            self._has_news |= is_news
            self._changed.notify_all()

    def _has_work(self) -> bool:
        if not self._marked:
            return bool(self._learnt)
        lacks_guess = self._open in self.features and self._open not in self.guesses
        is_wanted = lacks_guess and not self._labels.is_excluded(self._labels.dataset[self._open])
        is_stale = self._marked != self._learnt or self._has_news or is_wanted
        return is_stale and all(index in self.features for index in self._marked)

    def _learn(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._stopping or self._has_work())
                if self._stopping:
                    return
                self._has_news = False
                self._is_fitting = True
                labels = self._labels
                marked = self._marked
            model = self._fitted(labels, marked) if marked else None
            guesses = model.guess_all() if model else {}
            with self._changed:
                self._is_fitting = False
                if list(labels.stages) == list(self._labels.stages):
                    self._publish(model, guesses, marked)

    def _fitted(self, labels: Labels, marked: dict[int, Marks]) -> "QuickModel":
        from morphogen.app.proposals import QuickModel

        dataset = labels.dataset
        kept = {
            i: f for i, f in sorted(self.features.items()) if not labels.is_excluded(dataset[i])
        }
        return QuickModel(dataset, kept, marked, self._nuisance)

    def _publish(
        self, model: "QuickModel | None", guesses: "dict[int, Guess]", marked: dict[int, Marks]
    ) -> None:
        index = self._open
        is_in_hand = is_started(self._labels.marks(self._labels.dataset[index]))
        if is_in_hand and index in self.guesses and index in guesses:
            guesses[index] = self.guesses[index]  # What the user has checked must not move.
        self.model = model
        self.guesses = guesses
        self._learnt = marked
        self.revision += 1
