"""Which real sequences a generator saw, without their names or pictures."""

import base64

import numpy as np
import torch

from morphogen.data.timelapse import Array, Dataset
from morphogen.synthesis.copy_check import fingerprint, queries

_MOMENTS = (0, 4, 7)
# Another size or encoding moves a sequence's marks by far less than this share of the usual gap.
_SAME = 0.5


def _marks(dataset: Dataset) -> torch.Tensor:
    return fingerprint(queries(dataset)[:, _MOMENTS]).flatten(1)


def marks_of(dataset: Dataset) -> str:
    return base64.b64encode(_marks(dataset).numpy().astype("<f2").tobytes()).decode()


def seen(dataset: Dataset, trained_on: list[str]) -> Array:
    """For each sequence, whether a generator with these marks trained on it or on its group."""
    own = _marks(dataset)
    stored = np.frombuffer(b"".join(map(base64.b64decode, trained_on)), "<f2")
    known = torch.from_numpy(stored.astype(np.float32)).view(-1, own.shape[1])
    sample = own[:500]
    gaps = torch.cdist(sample, own)
    gaps[torch.from_numpy(dataset.groups[:500, None] == dataset.groups)] = torch.inf
    usual = gaps.amin(1).median().nan_to_num(posinf=float(own.norm(dim=1).mean()) / 10)
    nearest = torch.cat([torch.cdist(block, known).amin(1) for block in own.split(1024)])
    return np.isin(dataset.groups, dataset.groups[(nearest <= _SAME * usual).numpy()])
