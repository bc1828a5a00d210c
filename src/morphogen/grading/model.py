"""A grade model: one feature extractor, and a calibrated head for each grade column."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from morphogen.data.timelapse import Array, Dataset
from morphogen.grading.cnn_lstm import BackboneMap, CnnLstmGrader
from morphogen.grading.fast import FastGrader, ResnetAndColour
from morphogen.grading.manifest import GradeManifest, GradeSettings
from morphogen.notebook import Displayed
from morphogen.progress import progress
from morphogen.staging.familiarity import UNLIKE, Familiarity, channel_note
from morphogen.staging.intensity import brightness_table, rescaled
from morphogen.staging.probe import features_of
from morphogen.storage import PathLike
from morphogen.training.checkpoint import WEIGHTS, load_tensors, load_weights, save_tensors
from morphogen.training.device import Runtime, choose_runtime

Grader = FastGrader | CnnLstmGrader
FeatureNetwork = ResnetAndColour | BackboneMap
GRADERS: dict[str, type[Grader]] = {"fast": FastGrader, "cnn-lstm": CnnLstmGrader}
_SEQUENCES_AT_ONCE = 16


def grader_of(settings: GradeSettings) -> Grader:
    return GRADERS[settings.recipe](settings)


@dataclass(repr=False)
class Graded(Displayed):
    """One sequence's result, by grade column. Without one, `note` says why."""

    sequence: str
    group: str = ""
    conditions: dict[str, str] = field(default_factory=dict)
    grades: dict[str, str] = field(default_factory=dict)
    probabilities: dict[str, dict[str, float]] = field(default_factory=dict)
    ranks: dict[str, int] = field(default_factory=dict)  # Within its group; 1 is the best.
    note: str = ""
    read_frames: Callable[[], Array] | None = field(default=None, repr=False, compare=False)

    @property
    def frames(self) -> Array | None:
        """The frames that the model saw. They are read when asked for."""
        return self.read_frames() if self.read_frames else None


def sequence_features(
    extractor: nn.Module,
    runtime: Runtime,
    dataset: Dataset,
    rows: Sequence[Array],
    brightness: Array | None = None,
) -> Iterator[Tensor]:
    """(frames, features) for each sequence's rows of the store."""

    def extract(images: Tensor) -> Tensor:
        return extractor(rescaled(images, brightness))

    with progress("Grading", len(rows)) as advance:
        for start in range(0, len(rows), _SEQUENCES_AT_ONCE):
            block = np.stack(rows[start : start + _SEQUENCES_AT_ONCE])
            flat = features_of(extract, dataset, block.ravel(), runtime).cpu()
            for features in flat.unflatten(0, block.shape):
                yield features
                advance()


class GradeModel(Displayed, nn.Module):
    """A trained grader. `GradeModel.load` opens one."""

    def __init__(
        self,
        manifest: GradeManifest,
        runtime: Runtime,
        extractor: FeatureNetwork,
        heads: Sequence[nn.Module],
        familiarity: Familiarity | None,
    ) -> None:
        super().__init__()
        self.manifest = manifest
        self.runtime = runtime
        self.size = manifest.size
        self.pixels = manifest.pixels
        self.extractor = extractor
        self.heads = nn.ModuleList(heads)
        self.familiarity = familiarity

    @classmethod
    def load(cls, folder: PathLike, device: str = "auto") -> "GradeModel":
        """Open the model in `folder`.

        Raises:
            MorphogenError: The folder holds no grade model, or a damaged one.
        """
        manifest = GradeManifest.read(folder)
        path = Path(folder) / WEIGHTS
        tensors, _ = load_tensors(path)
        runtime = choose_runtime(device)
        grader = grader_of(manifest.settings)
        remembered = manifest.remembered_shape
        model = cls(
            manifest,
            runtime,
            runtime.place(grader.extractor(pretrained=False)),
            [grader.head(manifest.feature_shape, len(c.grades)) for c in manifest.columns.values()],
            Familiarity(torch.zeros(remembered)) if remembered else None,
        )
        load_weights(model, tensors, path)
        return model

    def save(self, folder: Path) -> None:
        self.manifest.write(folder)
        save_tensors(folder / WEIGHTS, self.state_dict())

    @torch.no_grad()
    def grade(self, dataset: Dataset, answer_all: bool = False) -> list[Graded]:
        """Grade each sequence. Only `answer_all` answers for what is unlike the training data."""
        rows, reasons = self.manifest.selection.rows(dataset)
        results = [
            Graded(one.name, one.group, one.conditions, note=reasons.get(index, ""))
            for index, one in enumerate(dataset)
        ]
        for index, own in rows.items():
            results[index].read_frames = partial(dataset.take, own)
        mismatch = channel_note(dataset.pixels, self.pixels) if self.familiarity else ""
        if mismatch:
            for result in results:
                result.note = mismatch
        else:
            for index, features in zip(rows, self._features(dataset, rows), strict=True):
                if answer_all or self._is_familiar(features):
                    self._answer(results[index], features)
                else:
                    results[index].note = UNLIKE
        for title in self.manifest.columns:
            _rank(results, dataset.groups, title)
        named = {sequence.name for sequence in dataset}
        lost = {name: why for _, name, why in dataset.unreadable if name and name not in named}
        return results + [Graded(name, note=why) for name, why in lost.items()]

    def _features(self, dataset: Dataset, rows: dict[int, Array]) -> Iterator[Tensor]:
        brightness = None
        if self.familiarity:
            brightness = brightness_table(dataset, self.pixels, self.manifest.level)
        return sequence_features(
            self.extractor, self.runtime, dataset, [*rows.values()], brightness
        )

    def _is_familiar(self, features: Tensor) -> bool:
        if self.familiarity is None:
            return True
        likeness = self.familiarity.of(self.extractor.gist(features))
        return likeness.familiar and not likeness.strange_frames.any()

    def _answer(self, result: Graded, features: Tensor) -> None:
        for head, (title, column) in zip(self.heads, self.manifest.columns.items(), strict=True):
            chances = (head(features[None])[0] / column.temperature).softmax(0)
            result.grades[title] = column.grades[int(chances.argmax())]
            result.probabilities[title] = dict(zip(column.grades, chances.tolist(), strict=True))


def _rank(results: Sequence[Graded], groups: Array, title: str) -> None:
    """Grades are best first, so the lowest expected position ranks first in its group."""

    def expected_position(index: int) -> float:
        chances = results[index].probabilities[title].values()
        return sum(position * chance for position, chance in enumerate(chances))

    ranked: Counter[int] = Counter()
    graded = [index for index, result in enumerate(results) if result.grades]
    for index in sorted(graded, key=expected_position):
        ranked[groups[index]] += 1
        results[index].ranks[title] = ranked[groups[index]]
