"""The same pictures at another bit depth: put them on the scale that a model learnt on."""

import numpy as np
from torch import Tensor

from morphogen.data.timelapse import Array, Dataset, Pixels, evenly

_SAMPLED_FRAMES = 64
_WHITE = 0.97  # Of the scale.
_BLACK = 0.35  # Of the training data's level. Depths differ by a factor of 4 or more.
# What white is stored as. Cameras put 10 to 16 bits into 16, and floats run to 1 or keep the count.
_WHITES = np.array([1, 255, 1023, 4095, 16383, 65535], float)


def mean_level(dataset: Dataset) -> float:
    """The mean of a typical frame, in the source's units."""
    rows = dataset.rows[evenly(len(dataset.rows), min(len(dataset.rows), _SAMPLED_FRAMES))]
    means = np.median(dataset.take(rows).mean((1, 2)), 0)
    return float(_in_source_units(means[:, None] / 255, dataset.pixels).mean())


def _in_source_units(unit: Array, pixels: Pixels) -> Array:
    low, high = np.array([pixels.low, pixels.high])[..., None]
    return np.asarray(low + unit * (high - low))


def is_off_scale(dataset: Dataset, pixels: Pixels, level: float) -> bool:
    """Whether data of a model's own type came out white or black, as another depth would."""
    if pixels.dtype == "uint8" or dataset.pixels.dtype != pixels.dtype:
        return False
    low = np.mean(pixels.low)
    found = mean_level(dataset) - low
    return bool(found > _WHITE * (np.mean(pixels.high) - low) or found < _BLACK * (level - low))


def _whites(pixels: Pixels) -> Array:
    return np.array([255.0]) if pixels.dtype == "uint8" else _WHITES


def brightness_table(dataset: Dataset, pixels: Pixels, level: float) -> Array | None:
    """(C, 256): each grey value of the data, in 0..1 on the scale `pixels` of a model.

    Of the usual ratios between depths, it takes the one that brings the data closest to the mean
    `level` of the model's training data. None means that the data is on that scale already.
    """
    own = dataset.pixels
    same = (own.dtype, [*own.low], [*own.high]) == (pixels.dtype, [*pixels.low], [*pixels.high])
    if same or own.channels != pixels.channels:
        return None
    ratios = (_whites(pixels)[:, None] / _whites(own)).ravel()
    wanted = max(abs(level), 1e-9) / max(abs(mean_level(dataset)), 1e-9)
    ratio = ratios[np.abs(np.log(ratios / wanted)).argmin()]
    greys = np.tile(np.linspace(0, 1, 256), (own.channels, 1))
    low, high = np.array([pixels.low, pixels.high])[..., None]
    return np.asarray((ratio * _in_source_units(greys, own) - low) / (high - low)).clip(0, 1)


def rescaled(images: Tensor, table: Array | None) -> Tensor:
    """Images (N, C, H, W) in 0..1, through a `brightness_table`."""
    if table is None:
        return images
    channel = images.new_tensor(range(images.shape[1])).long()[:, None, None]
    return images.new_tensor(table)[channel, (images * 255).round().long()]
