"""A place in the content code for each real sequence.

With these the generator can be asked for a real clip's likeness and be told exactly what is
wrong, which is far steadier than adversarial feedback alone, and leaves no specimen out. The
codes follow a standard normal, so fresh noise gives specimens between the real ones.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from morphogen.data.timelapse import Array, Dataset, evenly

_FRAMES, _SIDE = 4, 16
_MOST_FITTED = 1500
_MOST_AXES = 32


def anchor_codes(dataset: Dataset, clock: Array) -> Array:
    """(sequences, axes): principal components of small thumbnails.

    What the `clock` (a row for each frame) explains is taken out first, so that a code says
    which specimen it is and not how it develops.
    """
    picks = np.stack([evenly(n, _FRAMES) for n in dataset.lengths])
    small = torch.stack(
        [_thumbnails(dataset.take(rows)) for rows in dataset.starts[:, None] + picks]
    )
    firsts = np.cumsum(dataset.lengths) - dataset.lengths
    known = F.pad(
        torch.from_numpy(clock[firsts[:, None] + picks]).flatten(0, 1).double(), (0, 1), value=1
    )
    ridge = known.T @ known + torch.eye(known.shape[1])
    fit = torch.linalg.solve(ridge, known.T).float() @ (small - small.mean((0, 1))).flatten(
        0, 1
    ).flatten(1)
    unexplained = (small - (known.float() @ fit).view(small.shape)).flatten(1)
    sample = unexplained[evenly(len(small), min(len(small), _MOST_FITTED))]
    # With more axes, fresh noise would land far from every real specimen.
    length = min(_MOST_AXES, round(1.6 * len(small) ** 0.5), len(small) - 1)
    axes = torch.pca_lowrank(sample, min(length + 8, len(sample)), niter=4)[2][:, :length]
    ranks = (unexplained @ axes).argsort(0).argsort(0)
    normal: Tensor = torch.special.ndtri((ranks + 0.5) / len(ranks))
    return normal.numpy()


def _thumbnails(frames: Array) -> Tensor:
    return F.adaptive_avg_pool2d(torch.from_numpy(frames).movedim(-1, 1) / 255, _SIDE)
