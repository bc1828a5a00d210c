"""Train a stage model, and score it across groups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morphogen.data.splits import fold_numbers
from morphogen.data.timelapse import UNLABELLED, Array, Dataset
from morphogen.nets.appearance import SHAPE, Appearance
from morphogen.progress import progress
from morphogen.staging.cohorts import cohorts_of
from morphogen.staging.familiarity import Familiarity
from morphogen.staging.features import FeatureCache, pretrained_appearance
from morphogen.staging.intensity import brightness_table, mean_level
from morphogen.staging.labels import labelled_sequences
from morphogen.staging.manifest import StageManifest
from morphogen.staging.model import Networks, StageModel
from morphogen.staging.nuisance import is_late, measure_nuisance
from morphogen.staging.quick import fit_stager
from morphogen.staging.reading import SAMPLED_FRAMES, SAMPLED_SEQUENCES, Example
from morphogen.staging.staged import Staged, longest_stays
from morphogen.staging.stager import Stager
from morphogen.training.budget import Budget
from morphogen.training.device import Runtime

FOLDS = 5


class Training:
    """The costly part, done once: the features of the data, and of varied copies of its frames.

    All `datasets` have the first one's stage names. The others are only ever trained on. Training
    departs from the model `start`, if there is one.
    """

    def __init__(
        self,
        datasets: Sequence[Dataset],
        runtime: Runtime,
        budget: Budget,
        symmetry: str = "mirror",
        seed: int = 0,
        start: StageModel | None = None,
    ) -> None:
        self.data = datasets[0]
        self.runtime = runtime
        self.seed = seed
        self.appearance = _appearance_of(start) if start else pretrained_appearance(runtime)
        self.start = start.networks if start and isinstance(start.networks, Networks) else None
        self.pixels = start.pixels if start and self.start else self.data.pixels
        self.level = start.manifest.level if start and self.start else mean_level(self.data)
        self.labelled = labelled_sequences(self.data)
        cache = self._cache(self.data)
        self.examples = _labelled_examples(cache, first_group=0)
        for extra in datasets[1:]:
            first_group = max(self.data.groups.max(), *(e.group for e in self.examples)) + 1
            added = _labelled_examples(self._cache(extra), first_group)
            self.examples += [replace(example, extra=True) for example in added]
        self.nuisance = measure_nuisance(cache, self.labelled.tolist(), symmetry, budget, seed)
        self.unlabelled = self._unlabelled_examples(cache, budget)

    def _cache(self, dataset: Dataset) -> FeatureCache:
        brightness = brightness_table(dataset, self.pixels, self.level)
        return FeatureCache(dataset, self.runtime, self.appearance, brightness)

    def _unlabelled_examples(self, cache: FeatureCache, budget: Budget) -> list[Example]:
        others = np.setdiff1d(np.arange(len(self.data)), self.labelled)
        room = max(0, SAMPLED_SEQUENCES - len(self.labelled))
        chosen = np.random.default_rng(self.seed).permutation(others)[:room]
        examples = []
        with progress("Unlabelled sequences", len(chosen)) as advance:
            for index in chosen.tolist():
                if is_late(budget):
                    break
                features = cache.sample(index, SAMPLED_FRAMES)
                labels = np.full(len(features), UNLABELLED)
                examples.append(Example(features, labels, int(self.data.groups[index])))
                advance()
        return examples

    def _stager(self, hidden_groups: Array) -> Stager:
        hidden = set(hidden_groups.tolist())
        shown = [e for e in (*self.examples, *self.unlabelled) if e.group not in hidden]
        reader = self.start.stager.reader if self.start else None
        return fit_stager(shown, len(self.data.stage_names), self.nuisance, reader, self.seed)

    def inherited(self) -> Array:
        """For each sequence, whether the model that this starts from learnt from its group."""
        groups = [
            example.group
            for example in self.examples
            if self.start
            and self.start.familiarity.of(example.features.appearance[:, SHAPE]).trained_on
        ]
        return np.isin(self.data.groups, groups)

    def cross_validate(self, measurable: Array) -> list[Staged]:
        """Stage the labelled sequences marked `measurable`, each by a fit without its group."""
        examples = dict(zip(self.labelled.tolist(), self.examples, strict=False))
        indices = self.labelled[measurable[self.labelled]]
        folds = fold_numbers(self.data.groups[indices], FOLDS, self.seed)
        cohorts = cohorts_of(self.data)
        staged = {}
        for fold in np.unique(folds):
            held = indices[folds == fold].tolist()
            proposals = self._stager(self.data.groups[held]).propose(
                [examples[index].features for index in held],
                cohorts=[cohorts[index] for index in held],
            )
            for index, one in zip(held, proposals, strict=True):
                staged[index] = Staged(
                    self.data[index],
                    self.data.stage_names,
                    one.stages,
                    one.confidence,
                    one.logits.argmax(1),
                    [],
                    one.onsets,
                )
        return [staged[index] for index in indices]

    def model(self) -> StageModel:
        """The model fitted on everything."""
        stager = self._stager(np.array([]))
        familiarity = Familiarity.learn(
            [example.features.appearance[:, SHAPE] for example in self.examples],
            np.array([example.group for example in self.examples]),
        )
        if self.start:
            familiarity = familiarity.joined(self.start.familiarity)
        data = self.data
        manifest = StageManifest(
            stage_names=list(data.stage_names),
            size=data.size,
            pixels=self.pixels,
            longest_hours=max(float(one.times[-1]) for one in data) if data.timed else None,
            longest_stay=longest_stays(data, as_shares=False),
            longest_share=longest_stays(data, as_shares=True),
            level=self.level,
            schedules=len(stager.ordering.schedules.shares),
            remembered_frames=len(familiarity.remembered),
        )
        return StageModel(manifest, self.runtime, Networks(self.appearance, stager, familiarity))


def _appearance_of(model: StageModel) -> Appearance:
    """A model of version 1 passes on its fine-tuned ResNet."""
    if isinstance(model.networks, Networks):
        return model.networks.appearance
    return model.runtime.place(Appearance(model.networks.classifier.trunk))


def _labelled_examples(cache: FeatureCache, first_group: int) -> list[Example]:
    dataset = cache.dataset
    indices = labelled_sequences(dataset).tolist()
    examples = []
    with progress("Labelled sequences", len(indices)) as advance:
        for index in indices:
            group = first_group + int(dataset.groups[index])
            examples.append(Example(cache[index], dataset.labels[index], group))
            advance()
    return examples


def fit_stage_model(
    datasets: Sequence[Dataset],
    runtime: Runtime,
    budget: Budget,
    symmetry: str = "mirror",
    seed: int = 0,
) -> StageModel:
    """A model of the first dataset's stages, which learns from the other datasets too."""
    return Training(datasets, runtime, budget, symmetry, seed).model()
