"""One linear intensity scale for all frames of a deep dataset."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from morphogen.data.store.resizing import Traits
from morphogen.data.timelapse import Array

_EXTREME_FRAMES = 0.005  # This share of frames, at each end, does not set the scale.
_STEADY_FRAMES = 5  # What most of this many frames in a row show is no accident.
_FLASH = 3  # A frame that would stretch the steady range this many times does not set the scale.


def shared_range(sequences: Sequence[Sequence[Traits]], apart: bool) -> tuple[Array, Array]:
    """What becomes black and white: for each channel if `apart`, or else for all together.

    A flash or a blackout does not set it; a steady brightening does.
    """
    channels = max(len(traits.lows) for frames in sequences for traits in frames)
    lows = [_table([traits.lows for traits in frames], channels) for frames in sequences]
    highs = [_table([traits.highs for traits in frames], channels) for frames in sequences]
    steady_low = np.min([_steady(own).min(0) for own in lows], 0)
    steady_high = np.max([_steady(own).max(0) for own in highs], 0)
    reach = np.where(steady_high > steady_low, _FLASH * (steady_high - steady_low), np.inf)
    all_lows = np.concatenate(lows)
    all_highs = np.concatenate(highs)
    all_lows = np.where(all_lows < steady_high - reach, steady_low, all_lows)
    all_highs = np.where(all_highs > steady_low + reach, steady_high, all_highs)
    low = np.quantile(all_lows, _EXTREME_FRAMES, axis=0, method="lower")
    high = np.quantile(all_highs, 1 - _EXTREME_FRAMES, axis=0, method="higher")
    if not apart:  # Scaling red, green and blue apart would change the colours.
        low = low.min(keepdims=True)
        high = high.max(keepdims=True)
    margin = np.where(high <= low, np.maximum(np.abs(low), 1e-6), 0)
    return low - margin, high + margin


def _table(rows: Sequence[tuple[float, ...]], channels: int) -> Array:
    return np.array([row * (channels // len(row)) for row in rows], np.float32)


def _steady(values: Array) -> Array:
    half = _STEADY_FRAMES // 2
    padded = np.pad(values, ((half, half), (0, 0)), "symmetric")
    return np.sort(sliding_window_view(padded, _STEADY_FRAMES, axis=0))[..., half]
