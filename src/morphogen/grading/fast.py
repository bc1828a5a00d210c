"""The `fast` grader: ordinal regressions on colour and ResNet-18 features, stacked into one."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.data.splits import fold_numbers
from morphogen.data.timelapse import Array
from morphogen.nets.stage_classifier import COLOUR_FEATURES, colour_profile
from morphogen.nets.trunk import WIDTHS, Trunk, pooled
from morphogen.training.device import Runtime
from morphogen.weights import RESNET, network

_VIEWS = (sum(WIDTHS[:2]), sum(WIDTHS[2:4]), COLOUR_FEATURES)  # Texture, shape, colour.
_PENALTIES = (0.1, 1.0, 10.0)
_OWN_PENALTY = 2.0  # On what one step between grades does not share with the others.
_COMPONENTS, _INNER_FOLDS = 96, 4


class Extractor(nn.Module):
    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.trunk = Trunk(network(RESNET, pretrained), 3)

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([pooled(self.trunk(images)), colour_profile(images, 64)], 1)


class Head(nn.Linear):
    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.flatten(1))


def minimise(parameters: list[Tensor], loss: Callable[[], Tensor], iterations: int = 50) -> None:
    optimizer = torch.optim.LBFGS(parameters, max_iter=iterations, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        (value := loss()).backward()
        return value

    with torch.enable_grad():
        optimizer.step(closure)


def ordinal_regression(
    x: Tensor, labels: Tensor, classes: int, penalty: float
) -> tuple[Tensor, Tensor]:
    """Adjacent-category logits: every step up the scale uses mostly the same direction."""
    shapes = (x.shape[1], 1), (x.shape[1], classes - 1), (classes - 1,)
    shared, own, bias = (torch.zeros(shape, requires_grad=True) for shape in shapes)

    def summed(steps: Tensor) -> Tensor:
        return F.pad(steps.cumsum(-1), (1, 0))

    def loss() -> Tensor:
        fit = F.cross_entropy(
            summed(x @ (shared + own / _OWN_PENALTY**0.5) + bias), labels, reduction="sum"
        )
        return (
            fit
            + penalty * (shared.square().sum() + own.square().sum())
            + 0.01 * bias.square().sum()
        ) / len(x)

    minimise([shared, own, bias], loss)
    return summed(shared + own / _OWN_PENALTY**0.5).detach(), summed(bias).detach()


def _projection(features: Tensor, view: slice) -> Tensor:
    """A matrix from flat features to the main components of one view's values and changes."""
    frames, width = features.shape[1:]
    mix = torch.cat([torch.eye(frames), torch.eye(frames).diff(dim=0)])
    values = mix @ features[..., view]
    spread = values.std(0) + 0.1 * values.std(0).mean() + 1e-6
    standard = ((values - values.mean(0)) / spread).flatten(1)
    axes = torch.linalg.svd(standard, full_matrices=False)[2][:_COMPONENTS].T
    axes = axes / (standard @ axes).square().mean().sqrt().clamp(min=1e-6) / 3
    matrix = torch.zeros(frames, width, axes.shape[1])
    matrix[:, view] = torch.einsum(
        "vf,vdc->fdc", mix, axes.view(*spread.shape, -1) / spread[..., None]
    )
    return matrix.flatten(0, 1)


class FastGrader:
    size = 128

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings

    def extractor(self, pretrained: bool) -> nn.Module:
        return Extractor(pretrained)

    def head(self, shape: tuple[int, int], classes: int) -> Head:
        return Head(shape[0] * shape[1], classes)

    @torch.no_grad()
    def fit(
        self, features: Tensor, labels: Tensor, groups: Array, classes: int, runtime: Runtime
    ) -> nn.Module:
        """Members are weighed by how they do on groups that they did not see."""
        flat, folds = features.flatten(1), torch.from_numpy(fold_numbers(groups, _INNER_FOLDS))
        centre, start = flat.mean(0), 0
        members, unseen = [], []
        for width in _VIEWS:
            matrix = _projection(features, slice(start, start := start + width))
            x = (flat - centre) @ matrix
            for penalty in _PENALTIES:
                logits = torch.zeros(len(x), classes)
                for fold in folds.unique() if folds.any() else []:
                    weight, bias = ordinal_regression(
                        x[folds != fold], labels[folds != fold], classes, penalty
                    )
                    logits[folds == fold] = x[folds == fold] @ weight + bias
                weight, bias = ordinal_regression(x, labels, classes, penalty)
                members.append((matrix @ weight, bias))
                unseen.append(logits)
        stacked, raw = (
            torch.stack(unseen, -1),
            torch.full((len(members),), -2.0, requires_grad=True),
        )
        minimise(
            [raw],
            lambda: (
                F.cross_entropy(stacked @ raw.exp(), labels)
                + 0.1 * (raw + 2).square().sum() / len(labels)
            ),
        )
        head = self.head((features.shape[1], features.shape[2]), classes)
        weight, bias = (torch.stack(part, -1) @ raw.exp() for part in zip(*members, strict=True))
        head.weight.copy_(weight.T)
        head.bias.copy_(bias - centre @ weight)
        return head
