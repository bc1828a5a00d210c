"""How far new frames lie from those that a model learnt on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.data.timelapse import Array, Pixels, evenly

UNLIKE = "unlike the training data"
UNCHECKED = (
    "This model is from format version 1. It lacks the check for data unlike its training data, "
    "and answers anything. Train it again to gain the check."
)

_REMEMBERED_FRAMES = 1000
_FEWEST_OF_A_SEQUENCE = 3
_MEASURED_SEQUENCES = 300
# Distances are between unit vectors. New specimens of one kind lie at 0.13 to 0.25 from a few
# others, and other kinds of specimen at 0.33 and beyond.
_MARGIN = 1.4  # Over the distance of all but the oddest twentieth of the training groups.
_LOWEST_LIMIT = 0.22
_LIMIT_OF_ONE_GROUP = 0.3
_FRAME_MARGIN = 1.4  # One frame strays further than a sequence's median does.
_SAME_FRAME = 0.04  # Another encoding or processor moves a frame by less.
_BLOCK = 1024


def channel_note(data: Pixels, model: Pixels) -> str:
    """Why a model cannot read this data's channels, if it cannot."""
    if data.channels == model.channels:
        return ""
    return f"{UNLIKE}: channels, {data.channels} here and {model.channels} there (see --channel)"


def _unit(features: Tensor) -> Tensor:
    """Square roots keep a few strong features from deciding every distance."""
    values = features.float()
    return F.normalize(values.sign() * values.abs().sqrt(), dim=1)


@dataclass(frozen=True, eq=False)
class Likeness:
    """One sequence. `distance` is its median frame's, as a multiple of the limit."""

    distance: float
    strange_frames: Array
    trained_on: bool

    @property
    def familiar(self) -> bool:
        return self.distance <= 1


class Familiarity(nn.Module):
    """Some training frames' features, and how far from them a new specimen may lie."""

    remembered: Tensor
    limit: Tensor

    def __init__(self, remembered: Tensor, limit: float = 1) -> None:
        super().__init__()
        self.register_buffer("remembered", remembered.float())
        self.register_buffer("limit", torch.tensor(float(limit)))

    @classmethod
    def learn(cls, sequences: Sequence[Tensor], groups: Array) -> "Familiarity":
        """From each training sequence's features (T, D). The limit is set across groups."""
        each = max(_FEWEST_OF_A_SEQUENCE, _REMEMBERED_FRAMES // len(sequences))
        kept = [_unit(own[evenly(len(own), min(len(own), each))]) for own in sequences]
        remembered = torch.cat(kept)
        if len(set(groups)) < 2:
            return cls(remembered, _LIMIT_OF_ONE_GROUP)
        owners = np.repeat(groups, [len(own) for own in kept])
        distances = []
        for index in evenly(len(kept), min(len(kept), _MEASURED_SEQUENCES)):
            gaps = torch.cdist(kept[index], remembered)[:, owners != groups[index]]
            distances.append(float(gaps.amin(1).median()))
        return cls(remembered, max(_MARGIN * float(np.quantile(distances, 0.95)), _LOWEST_LIMIT))

    def joined(self, other: "Familiarity") -> "Familiarity":
        remembered = torch.cat([self.remembered, other.remembered])
        return Familiarity(remembered, float(max(self.limit, other.limit)))

    def of(self, features: Tensor) -> Likeness:
        """How like the training data one sequence's features (T, D) are."""
        found = [
            torch.cdist(_unit(block), self.remembered).min(1) for block in features.split(_BLOCK)
        ]
        distances = torch.cat([part.values for part in found])
        nearest = torch.cat([part.indices for part in found])
        # One frame in common may be a black one.
        shared = len(nearest[distances < _SAME_FRAME].unique())
        relative = distances / self.limit
        return Likeness(
            float(relative.quantile(0.5)),
            (relative > _FRAME_MARGIN).numpy(),
            trained_on=shared >= min(2, len(features)),
        )
