"""What a recipe is given, and what it must provide."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer

from morphogen.data.timelapse import Array, Dataset
from morphogen.staging.labels import Stages
from morphogen.synthesis.settings import Settings, Steering
from morphogen.training.device import Runtime
from morphogen.training.job import Batch, Loss, Moment

SHORTEST = 3
_CLASSES = {
    "fast": "fast.Fast",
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
    progan: Path | None = None


@dataclass
class Specimen:
    """One sequence to generate: the generator's inputs, and the labels that they imply."""

    inputs: dict[str, Array]
    times: Array
    stages: Sequence[str] = ()
    grades: dict[str, str] = field(default_factory=dict)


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
    networks: nn.ModuleDict
    optimizers: dict[str, list[Optimizer]]
    averaged: dict[str, float]
    averages: nn.ModuleDict

    def __init__(self, setup: Setup) -> None:
        self.setup, self.settings, self.runtime = setup, setup.settings, setup.runtime

    @staticmethod
    @abstractmethod
    def defaults(runtime: Runtime, labelled: bool) -> dict[str, Any]: ...

    @abstractmethod
    def draw(self, rng: np.random.Generator, moment: Moment) -> Batch: ...

    @abstractmethod
    def losses(self, batch: dict[str, Tensor], variant: Hashable) -> Iterator[Loss]: ...

    @abstractmethod
    def rate(self, moment: Moment) -> float: ...

    @abstractmethod
    def sampler(self, averages: nn.ModuleDict) -> Sampler: ...


def recipe_type(name: str) -> type[Recipe]:
    module, _, title = _CLASSES[name].partition(".")
    found: type[Recipe] = getattr(importlib.import_module(f"morphogen.synthesis.{module}"), title)
    return found
