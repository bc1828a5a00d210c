"""What the loop needs to know about the thing it trains."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer

from morphogen.data.timelapse import Array


class Moment(NamedTuple):
    step: int
    progress: float  # The share of the budget that is spent.


class Batch(NamedTuple):
    arrays: dict[str, Array]
    variant: Hashable = None  # Steps of one variant run the same operations on the same shapes.


@dataclass
class Loss:
    """One update of one network."""

    network: str
    value: Tensor
    parts: dict[str, Tensor] = field(default_factory=dict)  # Only logged.
    capped: Tensor | None = None  # Added, with its gradient's norm at most `cap` times the other's.
    cap: float = 0.0


class Job(Protocol):
    networks: nn.ModuleDict  # Everything that a checkpoint must hold.
    optimizers: dict[str, list[Optimizer]]  # By network.
    averaged: dict[str, float]  # The decay of each network's moving average.
    averages: nn.ModuleDict  # Those averages. The loop sets them.

    def draw(self, rng: np.random.Generator, moment: Moment) -> Batch:
        """Choose a step's data, on the host."""

    def losses(self, batch: dict[str, Tensor], variant: Hashable) -> Iterator[Loss]:
        """Each loss is applied before the next is asked for. Nothing here may wait for the GPU."""

    def rate(self, moment: Moment) -> float:
        """The factor on every learning rate."""


class Review(Protocol):
    """Scores a job's averaged networks while it trains, so that its best state can be kept."""

    def may_be_best(self, moment: Moment) -> bool:
        """Whether the weights are by now fit to be kept as the best."""

    def score(self, averages: nn.ModuleDict) -> float:
        """Positive, and lower is better."""


def warm_hold_decay(moment: Moment, warm_up: int = 50, decay_over: float = 0.45) -> float:
    return min(1, (moment.step + 1) / warm_up, (1 - moment.progress) / decay_over + 0.02)
