"""A stage model: frozen features, the stager on top of them, and what it is familiar with."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from morphogen.data.timelapse import UNLABELLED, Dataset, TimeLapse
from morphogen.nets.appearance import SHAPE, Appearance
from morphogen.nets.trunk import Trunk
from morphogen.notebook import Displayed
from morphogen.progress import progress
from morphogen.staging.cohorts import cohorts_of
from morphogen.staging.familiarity import UNLIKE, Familiarity, Likeness, channel_note
from morphogen.staging.features import FeatureCache
from morphogen.staging.intensity import brightness_table
from morphogen.staging.manifest import StageManifest
from morphogen.staging.staged import Staged, course_flags
from morphogen.staging.stager import Proposal, Stager
from morphogen.staging.version1 import Version1
from morphogen.storage import PathLike
from morphogen.training.checkpoint import WEIGHTS, load_tensors, load_weights, save_tensors
from morphogen.training.device import Runtime, choose_runtime
from morphogen.weights import RESNET, network


class Networks(nn.Module):
    """Only `appearance` runs on the device. The rest is too small to gain from it."""

    def __init__(self, appearance: Appearance, stager: Stager, familiarity: Familiarity) -> None:
        super().__init__()
        self.appearance = appearance
        self.stager = stager
        self.familiarity = familiarity


class StageModel(Displayed):
    """A trained stage model. `StageModel.load` opens one."""

    def __init__(
        self, manifest: StageManifest, runtime: Runtime, networks: Networks | Version1
    ) -> None:
        self.manifest = manifest
        self.runtime = runtime
        self.networks = networks
        self.stage_names = manifest.stage_names
        self.size = manifest.size
        self.pixels = manifest.pixels

    @classmethod
    def load(cls, folder: PathLike, device: str = "auto") -> "StageModel":
        """Open the model in `folder`.

        Raises:
            MorphogenError: The folder holds no stage model, or a damaged one.
        """
        manifest = StageManifest.read(folder)
        path = Path(folder) / WEIGHTS
        tensors, _ = load_tensors(path)
        runtime = choose_runtime(device)
        trunk = Trunk(network(RESNET, pretrained=False), 3)
        networks: Networks | Version1
        if manifest.version_1:
            networks = Version1(manifest, runtime, trunk)
        else:
            networks = Networks(
                runtime.place(Appearance(trunk)),
                Stager.empty(len(manifest.stage_names), manifest.schedules),
                Familiarity(torch.zeros(manifest.remembered_frames, SHAPE.stop)),
            )
        load_weights(networks, tensors, path)
        return cls(manifest, runtime, networks)

    def save(self, folder: Path) -> None:
        self.manifest.write(folder)
        save_tensors(folder / WEIGHTS, self.networks.state_dict())

    def stage(self, dataset: Dataset, answer_all: bool = False) -> list[Staged]:
        """Stage each sequence. Only `answer_all` answers for what is unlike the training data."""
        networks = self.networks
        if isinstance(networks, Version1):
            return networks.stage(dataset)
        mismatch = channel_note(dataset.pixels, self.pixels)
        if mismatch:
            return [Staged.blank(one, self.stage_names, mismatch, np.inf) for one in dataset]
        brightness = brightness_table(dataset, self.pixels, self.manifest.level)
        cache = FeatureCache(dataset, self.runtime, networks.appearance, brightness, hold=False)
        cohorts = cohorts_of(dataset)
        likenesses = []
        readings = {}
        with progress("Staging", len(dataset)) as advance:
            for index, features in enumerate(cache):
                likeness = networks.familiarity.of(features.appearance[:, SHAPE])
                likenesses.append(likeness)
                if likeness.familiar or answer_all:
                    reading = networks.stager.read(features, cohorts[index])
                    strange = likeness.strange_frames
                    readings[index] = reading if answer_all else reading.without(strange)
                advance()
        proposals = dict(zip(readings, networks.stager.order(list(readings.values())), strict=True))
        trained_groups = dataset.groups[[likeness.trained_on for likeness in likenesses]]
        trained_on = np.isin(dataset.groups, trained_groups).tolist()
        return [
            replace(
                self._result(dataset[index], dataset.timed, likeness, proposals.get(index)),
                trained_on=trained_on[index],
            )
            for index, likeness in enumerate(likenesses)
        ]

    def _result(
        self, sequence: TimeLapse, timed: bool, likeness: Likeness, proposal: Proposal | None
    ) -> Staged:
        if proposal is None:
            return Staged.blank(sequence, self.stage_names, UNLIKE, likeness.distance)
        answered = proposal.stages != UNLABELLED
        return Staged(
            sequence,
            self.stage_names,
            proposal.stages,
            proposal.confidence,
            np.where(answered, proposal.logits.argmax(1), UNLABELLED),
            course_flags(proposal.logits[answered], sequence.times[answered], timed, self.manifest),
            proposal.onsets,
            likeness.distance,
        )
