"""What a recipe is given, and what it must provide."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import msgspec
import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer

from morphogen.data.timelapse import Array, Dataset
from morphogen.errors import MorphogenError
from morphogen.staging.labels import Stages
from morphogen.synthesis.manifest import RunManifest
from morphogen.synthesis.settings import Settings, Steering
from morphogen.training.device import Runtime
from morphogen.training.job import Batch, Loss, Moment

S = TypeVar("S")

SHORTEST = 3
_USUAL_FRAMES = 20
_SETTLED = 0.25  # Of the budget. Earlier weights can score well by showing only a blur.
_CLASSES = {
    "fast": "fast.recipe.Fast",
    "tganv2": "tganv2.TGANv2",
    "tdgan": "tganv2.TDGAN",
    "mevgan": "mevgan.MeVGAN",
}


@dataclass(frozen=True)
class Setup:
    dataset: Dataset
    settings: Settings
    stages: Stages
    runtime: Runtime
    parent: Path | None = None  # The run that this one builds on, while it is needed.
    earlier: RunManifest | None = None  # When the run resumes.


@dataclass
class Specimen:
    """One sequence to generate: the generator's inputs, and the labels that they imply."""

    inputs: dict[str, Array]
    times: Array
    stages: Sequence[str] = ()
    grades: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Future:
    """One way that a real specimen may go on."""

    frames: Array  # (T, H, W, C) in 0..1
    stages: Sequence[str]  # Empty without stage labels, as are the onsets.
    onsets: dict[str, float]  # Infinite for a stage that it never reaches.


class Sampler(nn.Module, ABC):
    """A trained generator, with nothing that only training needs. `config` rebuilds it."""

    steerable: ClassVar[bool] = False
    course_inputs: ClassVar[tuple[str, ...]] = ()  # Those that say how a specimen develops.
    cpu_batch_pixels: ClassVar[int] = 2**20

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.config = config

    @classmethod
    def batch_size(cls, runtime: Runtime, frames: int, size: int) -> int:
        return max(1, (2**23 if runtime.is_cuda else cls.cpu_batch_pixels) // (frames * size**2))

    @abstractmethod
    def draw(self, rng: np.random.Generator, frames: int, steering: Steering) -> Specimen: ...

    def on_course_of(self, model: Specimen, other: Specimen) -> Specimen:
        """The other specimen, developing as the model does."""
        course = {name: model.inputs[name] for name in self.course_inputs}
        return replace(model, inputs=other.inputs | course)

    @abstractmethod
    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        """Stacked inputs of N specimens -> clips (N, T, C, H, W) in about 0..1."""


class Recipe(ABC):
    """A `Job` for the training loop that can also hand out its generator."""

    sampler_type: ClassVar[type[Sampler]]
    # Runs that were started in an older format have other networks. They only generate.
    oldest_trainable_format: ClassVar[int] = 1
    networks: nn.ModuleDict
    optimizers: dict[str, list[Optimizer]]
    averaged: dict[str, float]
    averages: nn.ModuleDict

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.settings = setup.settings
        self.runtime = setup.runtime
        self.kept_settings: dict[str, Any] = {}

    @staticmethod
    @abstractmethod
    def defaults(runtime: Runtime, labelled: bool) -> dict[str, Any]:
        """The `Settings` that it chooses where the user does not."""

    @classmethod
    def usual_frames(cls, settings: Settings) -> int:
        """The most frames that a clip has by default. Shorter sequences give shorter clips."""
        return _USUAL_FRAMES

    @classmethod
    def shortest_sequence(cls, settings: Settings) -> int:
        """The frames that a sequence needs for this recipe to train on it."""
        return SHORTEST

    @classmethod
    def inherited(cls, folder: Path, parent: RunManifest) -> dict[str, Any]:
        """The `Settings` that a run takes from the one in `folder`, on which it builds.

        Raises:
            MorphogenError: This recipe cannot build on that run.
        """
        raise MorphogenError(f"This recipe cannot build on {folder}.")

    @classmethod
    def sampler_for(cls, manifest: RunManifest, config: dict[str, Any]) -> Sampler:
        """An untrained sampler that fits the weights of a stored run."""
        return cls.sampler_type(config)

    def keep_settings(self, today: S) -> S:
        """Save the recipe's own settings, a dataclass, with the run. Call it once, in `__init__`.

        Returns:
            `today` for a new run, and what the run was started with when it resumes.
        """
        earlier = self.setup.earlier
        stored = earlier.recipe_settings if earlier else {}
        self.kept_settings = msgspec.to_builtins(today) | stored
        try:
            return msgspec.convert(self.kept_settings, type(today))
        except msgspec.ValidationError as error:
            raise MorphogenError(
                f"The run's recipe_settings are damaged ({error}). {RunManifest.remedy}"
            ) from error

    def may_be_best(self, moment: Moment) -> bool:
        """Whether the weights are by now fit to be kept as the run's best."""
        return moment.progress >= _SETTLED

    @abstractmethod
    def draw(self, rng: np.random.Generator, moment: Moment) -> Batch: ...

    @abstractmethod
    def losses(self, batch: dict[str, Tensor], variant: Hashable) -> Iterator[Loss]: ...

    @abstractmethod
    def rate(self, moment: Moment) -> float: ...

    @abstractmethod
    def sampler(self, averages: nn.ModuleDict) -> Sampler: ...


def recipe_type(name: str) -> type[Recipe]:
    module, _, title = _CLASSES[name].rpartition(".")
    found: type[Recipe] = getattr(importlib.import_module(f"morphogen.synthesis.{module}"), title)
    return found
