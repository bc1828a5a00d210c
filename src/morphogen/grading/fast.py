"""The `fast` grader: ordinal regressions on colour and ResNet-18 features, stacked into one."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.data.splits import fold_numbers
from morphogen.data.timelapse import Array
from morphogen.grading.manifest import GradeSettings
from morphogen.nets.normalisation import Standardise
from morphogen.nets.stage_classifier import COLOUR_FEATURES, colour_profile
from morphogen.nets.trunk import WIDTHS, Trunk, pooled
from morphogen.staging.minimising import minimise
from morphogen.training.device import Runtime
from morphogen.weights import RESNET, network

_TEXTURE = slice(0, sum(WIDTHS[:2]))
_SHAPE = slice(_TEXTURE.stop, sum(WIDTHS[:4]))
_COLOUR = slice(_SHAPE.stop, _SHAPE.stop + COLOUR_FEATURES)
_PENALTIES = (0.1, 1.0, 10.0)
_OWN_PENALTY = 2.0  # On what one step between grades does not share with the others.
_BIAS_PENALTY = 0.01  # Keeps the logit of a grade without examples finite.
_COMPONENTS = 96
_COMPONENT_SPREAD = 1 / 3  # The scale that the penalties are meant for.
_INNER_FOLDS = 4
_USUAL_SHARE = 0.135  # The nine members' shares add up to a little over 1.
_SHARE_PENALTY = 0.1


class ResnetAndColour(nn.Module):
    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.trunk = Trunk(network(RESNET, pretrained), 3)

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([pooled(self.trunk(images)), colour_profile(images, 64)], 1)

    def gist(self, features: Tensor) -> Tensor:
        """What familiarity is judged by."""
        return features[:, : _SHAPE.stop]


class Head(nn.Linear):
    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.flatten(1))


def _summed(steps: Tensor) -> Tensor:
    """Logits of the grades, from those of each step between them."""
    return F.pad(steps.cumsum(-1), (1, 0))


def ordinal_regression(
    x: Tensor, labels: Tensor, classes: int, penalty: float
) -> tuple[Tensor, Tensor]:
    """Adjacent-category logits: every step up the scale uses mostly the same direction."""
    shared = torch.zeros(x.shape[1], 1, requires_grad=True)
    own = torch.zeros(x.shape[1], classes - 1, requires_grad=True)
    bias = torch.zeros(classes - 1, requires_grad=True)

    def weight() -> Tensor:
        return shared + own / _OWN_PENALTY**0.5

    def loss() -> Tensor:
        misfit = F.cross_entropy(_summed(x @ weight() + bias), labels, reduction="sum")
        size = shared.square().sum() + own.square().sum()
        return (misfit + penalty * size + _BIAS_PENALTY * bias.square().sum()) / len(x)

    minimise([shared, own, bias], loss)
    return _summed(weight()).detach(), _summed(bias).detach()


def _projection(features: Tensor, view: slice) -> Tensor:
    """A matrix from flat features to the main components of one view's values and changes."""
    frames, width = features.shape[1:]
    mix = torch.cat([torch.eye(frames), torch.eye(frames).diff(dim=0)])
    values = (mix @ features[..., view]).flatten(1)
    standardise = Standardise(values.shape[1])
    standardise.fit(values)
    standard = standardise(values)
    axes = torch.linalg.svd(standard, full_matrices=False).Vh[:_COMPONENTS].T
    spread = (standard @ axes).square().mean().sqrt().clamp(min=1e-6)
    axes = axes * standardise.scale[:, None] * _COMPONENT_SPREAD / spread
    matrix = torch.zeros(frames, width, axes.shape[1])
    matrix[:, view] = torch.einsum("vf,vdc->fdc", mix, axes.unflatten(0, (len(mix), -1)))
    return matrix.flatten(0, 1)


def _unseen_logits(
    x: Tensor, labels: Tensor, folds: Tensor, classes: int, penalty: float
) -> Tensor:
    """Each row's logits from a regression without its fold, or zeros if there is one fold only."""
    logits = torch.zeros(len(x), classes)
    if not folds.any():
        return logits
    for fold in folds.unique():
        held = folds == fold
        weight, bias = ordinal_regression(x[~held], labels[~held], classes, penalty)
        logits[held] = x[held] @ weight + bias
    return logits


def _member_shares(unseen: Tensor, labels: Tensor) -> Tensor:
    """Positive weights that combine the members' logits (N, classes, members) best."""
    departure = torch.zeros(unseen.shape[-1], requires_grad=True)

    def shares() -> Tensor:
        return _USUAL_SHARE * departure.exp()

    def loss() -> Tensor:
        oddness = _SHARE_PENALTY * departure.square().sum() / len(labels)
        return F.cross_entropy(unseen @ shares(), labels) + oddness

    minimise([departure], loss)
    return shares().detach()


class FastGrader:
    size = 128

    def __init__(self, settings: GradeSettings) -> None:
        self.settings = settings

    def extractor(self, pretrained: bool) -> ResnetAndColour:
        return ResnetAndColour(pretrained)

    def head(self, shape: tuple[int, int], classes: int) -> Head:
        return Head(shape[0] * shape[1], classes)

    @torch.no_grad()
    def fit(
        self, features: Tensor, labels: Tensor, groups: Array, classes: int, runtime: Runtime
    ) -> nn.Module:
        """Members are weighed by how they do on groups that they did not see."""
        flat = features.flatten(1)
        centre = flat.mean(0)
        folds = torch.from_numpy(fold_numbers(groups, _INNER_FOLDS))
        weights, biases, unseen = [], [], []
        for view in (_TEXTURE, _SHAPE, _COLOUR):
            matrix = _projection(features, view)
            x = (flat - centre) @ matrix
            for penalty in _PENALTIES:
                weight, bias = ordinal_regression(x, labels, classes, penalty)
                weights.append(matrix @ weight)
                biases.append(bias)
                unseen.append(_unseen_logits(x, labels, folds, classes, penalty))
        shares = _member_shares(torch.stack(unseen, -1), labels)
        weight = torch.stack(weights, -1) @ shares
        head = self.head((features.shape[1], features.shape[2]), classes)
        head.weight.copy_(weight.T)
        head.bias.copy_(torch.stack(biases, -1) @ shares - centre @ weight)
        return head
