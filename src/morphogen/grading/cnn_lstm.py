"""The CNN-LSTM grader of Vaidya et al. 2021, with the variations that the paper tries."""

import math
import time
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.data.timelapse import Array
from morphogen.grading.manifest import GradeSettings
from morphogen.nets.trunk import resized, three_channels
from morphogen.training.budget import Budget
from morphogen.training.device import Runtime
from morphogen.training.job import Batch, Loss, Moment
from morphogen.training.loop import fit
from morphogen.weights import network

_BATCH = 8


def _on_probabilities(
    loss: Callable[[Tensor, Tensor], Tensor],
) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda logits, labels: loss(
        logits.softmax(1), F.one_hot(labels, logits.shape[1]).float()
    )


def _hinge(probabilities: Tensor, wanted: Tensor) -> Tensor:
    right = (probabilities * wanted).sum(1)
    wrong = (probabilities * (1 - wanted)).amax(1)
    return (1 + wrong - right).relu().mean()


LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cross-entropy": F.cross_entropy,
    "mse": _on_probabilities(F.mse_loss),
    "poisson": _on_probabilities(lambda p, wanted: F.poisson_nll_loss(p, wanted, log_input=False)),
    "hinge": _on_probabilities(_hinge),
}
OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": lambda parameters: torch.optim.Adam(parameters, 1e-3, fused=True),
    "sgd": lambda parameters: torch.optim.SGD(parameters, 1e-2),
    "adagrad": lambda parameters: torch.optim.Adagrad(parameters, 1e-3),
    "adadelta": torch.optim.Adadelta,
}
CELLS = {"lstm": nn.LSTM, "gru": nn.GRU}


class BackboneMap(nn.Module):
    """A frozen backbone's last feature map, flattened."""

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        self.net: Any = network(name, pretrained, features_only=True, out_indices=(-1,))

    def forward(self, images: Tensor) -> Tensor:
        config = self.net.pretrained_cfg
        if config.get("fixed_input_size"):
            images = resized(images, config["input_size"][-1])
        mean, std = (images.new_tensor(config[key]).view(3, 1, 1) for key in ("mean", "std"))
        return self.net((three_channels(images) - mean) / std)[-1].flatten(1)

    def gist(self, features: Tensor) -> Tensor:
        """What familiarity is judged by: each channel's mean over the map."""
        channels = self.net.feature_info.channels()[-1]
        return features.unflatten(1, (channels, -1)).mean(2)


class Head(nn.Module):
    centre: Tensor
    scale: Tensor

    def __init__(self, width: int, classes: int, cell: str) -> None:
        super().__init__()
        self.recurrent = CELLS[cell](width, 128, batch_first=True)
        self.dense = nn.Sequential(nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, classes))
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(()))

    def forward(self, features: Tensor) -> Tensor:
        return self.dense(self.recurrent((features - self.centre) * self.scale)[0][:, -1])


class _Epochs:
    averages: nn.ModuleDict

    def __init__(
        self, head: Head, features: Tensor, labels: Tensor, settings: GradeSettings
    ) -> None:
        self.head = head
        self.features = features
        self.labels = labels
        self.settings = settings
        self.networks = nn.ModuleDict({"head": head})
        self.optimizers = {"head": [OPTIMIZERS[settings.optimizer](head.parameters())]}
        self.optimizers["head"][0].defaults["fused"] = False  # A few eager steps: no CUDA graph.
        self.averaged: dict[str, float] = {}
        self.steps_per_epoch = math.ceil(len(labels) / _BATCH)

    def draw(self, rng: np.random.Generator, moment: Moment) -> Batch:
        epoch, step = divmod(moment.step, self.steps_per_epoch)
        order = np.random.default_rng([self.settings.seed, epoch]).permutation(len(self.labels))
        return Batch({"rows": order[step * _BATCH : (step + 1) * _BATCH]})

    def losses(self, batch: dict[str, Tensor], variant: Hashable) -> Iterator[Loss]:
        logits = self.head(self.features[batch["rows"]])
        yield Loss("head", LOSSES[self.settings.loss](logits, self.labels[batch["rows"]]))

    def rate(self, moment: Moment) -> float:
        return 1.0


class CnnLstmGrader:
    size = 200

    def __init__(self, settings: GradeSettings) -> None:
        self.settings = settings

    def extractor(self, pretrained: bool) -> BackboneMap:
        return BackboneMap(self.settings.backbone, pretrained)

    def head(self, shape: tuple[int, int], classes: int) -> Head:
        return Head(shape[1], classes, self.settings.cell)

    def fit(
        self, features: Tensor, labels: Tensor, groups: Array, classes: int, runtime: Runtime
    ) -> nn.Module:
        torch.manual_seed(self.settings.seed)
        head = self.head((features.shape[1], features.shape[2]), classes)
        # Thousands of raw features would saturate every gate within a step or two.
        head.centre.copy_(features.mean((0, 1)))
        head.scale.fill_(10 / float(features.var((0, 1), correction=0).sum().sqrt() + 1e-6))
        device = runtime.device
        job = _Epochs(head.to(device), features.to(device), labels.to(device), self.settings)
        budget = Budget(0, self.settings.epochs * job.steps_per_epoch, time.monotonic())
        fit(job, Runtime(device, torch.float32), budget, self.settings.seed, title="Grading")
        return head.cpu()
