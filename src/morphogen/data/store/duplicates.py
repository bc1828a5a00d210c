"""Find recordings that were given twice, even if one copy was saved again, resized or cut short.

Different specimens can look very alike, as empty wells do. A copy also shares the way in which
its original changes, so two recordings must differ far less than each differs from itself later.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from morphogen.data.timelapse import Array, evenly, release

_SKETCH_SIDE = 8
_FINE_SIDE = 32
_WINDOW = 8192  # Frames to search for each, which keeps the work linear.
_BLOCK = 256
_FRAMES_COMPARED = 6
_LEAST_OVERLAP = 0.5  # Of the shorter recording.
_SKETCH_RESIDUAL = 0.15  # In standard deviations of a picture.
_FINE_RESIDUAL = 0.09  # The most alike of 118 smooth colonies differ by 0.11.
_NOISY_RESIDUAL = 0.3  # Allowed where the difference is noise,
_NOISE_LEFT = 0.5  # of which coarser bins keep less than this share. Of a real one they keep more.
_SHARE_OF_CHANGE = 0.25
_NO_CONTRAST = 1e-30
_CODEC_LEVELS = 2  # What saving again may alter, of 255.


def _binned(frames: Array, side: int) -> Array:
    """Frames (N, S, S, C) as grey rows of `side` squared."""
    count, size, _, channels = frames.shape
    side = min(side, size)
    step = size // side
    tiles = frames[:, : side * step, : side * step].astype(np.float32)
    rows = tiles.reshape(count, side, step, -1).sum(2)
    cells = rows.reshape(count, side * side, step * channels) @ np.ones(step * channels, np.float32)
    return cells / (step * step * channels)


def _standard(rows: Array) -> Array:
    """Without each frame's brightness, and without the contrast of all together.

    Frames that show next to nothing, as before a colony grows, so count for next to nothing.
    """
    centred = rows - rows.mean(1, keepdims=True)
    return centred / max(_rms(centred), 1e-6)


def sketches(frames: Array) -> Array:
    """For each frame, a few numbers for its pattern, and last the logarithm of its contrast."""
    stride = max(1, frames.shape[1] // _FINE_SIDE)
    rows = _binned(frames[:, ::stride, ::stride], _SKETCH_SIDE)
    centred = rows - rows.mean(1, keepdims=True)
    contrast = np.sqrt((centred**2).mean(1, keepdims=True))
    is_flat = contrast <= 1e-4 * np.abs(rows).max(1, keepdims=True)
    contrast = np.where(is_flat, _NO_CONTRAST, contrast)
    patterns = np.where(is_flat, 0, centred) / contrast
    return np.concatenate([patterns, np.log2(contrast)], 1).astype(np.float16)


def _sketch_residual(one: Array, other: Array) -> float:
    weights = np.exp2(one[:, -1:] - one[:, -1].max(), dtype=np.float32)
    return _rms((one[:, :-1] - other[:, :-1]) * weights) / _rms(weights)


def find_duplicates(store: Array, lengths: Sequence[int], every_sketch: Array) -> list[list[int]]:
    """Pairs of positions in `lengths`, which are those of the sequences in `store`."""
    starts = np.cumsum([0, *lengths]).tolist()
    rows_of = [range(start, end) for start, end in pairwise(starts)]
    owners = np.repeat(np.arange(len(lengths)), lengths)
    patterns = every_sketch[:, :-1]
    clearest = np.array(
        [rows[every_sketch[rows.start : rows.stop, -1].argmax()] for rows in rows_of]
    )
    with_features = clearest[patterns[clearest].any(1)]
    pairs = set()
    for query, match in _candidates(patterns, owners, with_features):
        pair = (int(owners[query]), int(owners[match]))
        if pair[::-1] in pairs:
            continue
        for own, other in _alignments(rows_of[pair[0]], rows_of[pair[1]], match - query):
            if _sketch_residual(every_sketch[own], every_sketch[other]) < _SKETCH_RESIDUAL:
                if _are_copies(store[own], store[other]):
                    pairs.add(pair)
                release(store)
    return sorted(map(sorted, pairs))


def _alignments(one: range, other: range, matched: int) -> Iterator[tuple[Array, Array]]:
    """Rows that would show the same frames, if both start, end or match at the same moment."""
    least = _LEAST_OVERLAP * min(len(one), len(other))
    if max(len(one), len(other)) > 1:
        least = max(least, 2)  # One frame in common proves nothing: many recordings start alike.
    for shift in {other.start - one.start, other.stop - one.stop, matched}:
        first = max(one.start, other.start - shift)
        count = min(one.stop, other.stop - shift) - first
        if count >= least:
            rows = first + _spread(count)
            yield rows, rows + shift


@lru_cache(256)
def _spread(count: int) -> Array:
    return evenly(count, min(count, _FRAMES_COMPARED))


def _candidates(every: Array, owners: Array, queries: Array) -> Iterator[tuple[int, int]]:
    """For each queried frame, the most alike frame of another sequence.

    Frames are sorted by one projection, in which a copy lies near its original.
    """
    direction = np.cos(np.arange(int(every.shape[1]), dtype=np.float32) ** 2)  # Any will do.
    parts = [every[start : start + _WINDOW] for start in range(0, len(every), _WINDOW)]
    order = np.argsort(np.concatenate([part @ direction for part in parts]), kind="stable")
    places = np.sort(np.argsort(order)[queries])
    least_likeness = every.shape[1] * (1 - _SKETCH_RESIDUAL**2 / 2)
    while len(places):
        block = places[:_BLOCK]
        block = block[block < block[0] + _WINDOW]
        places = places[len(block) :]
        near = order[max(0, block[0] - _WINDOW // 2) : block[-1] + _WINDOW // 2]
        likeness = every[order[block]].astype(np.float32) @ every[near].astype(np.float32).T
        likeness[owners[order[block], None] == owners[near]] = 0
        for query, row in zip(order[block].tolist(), likeness, strict=True):
            match = int(near[row.argmax()])
            if row.max() > least_likeness:
                yield query, match


def _rms(differences: Array) -> float:
    values = differences.astype(np.float32, copy=False)
    return math.sqrt(np.vdot(values, values) / values.size)


def _are_copies(one: Array, other: Array) -> bool:
    if np.array_equal(one, other):
        return True
    first = _binned(one, _FINE_SIDE)
    second = _binned(other, _FINE_SIDE)
    residual = _rms(_standard(first) - _standard(second))
    if residual > _NOISY_RESIDUAL:
        return False
    coarse = _rms(_standard(_binned(one, _SKETCH_SIDE)) - _standard(_binned(other, _SKETCH_SIDE)))
    is_noise = coarse < _NOISE_LEFT * residual
    if len(one) == 1 or not (residual < _FINE_RESIDUAL or is_noise):
        return False
    if residual < _SHARE_OF_CHANGE * _change(_standard(first)):
        return True
    # For a specimen that only brightens or darkens.
    return _rms(first - second) < min(_CODEC_LEVELS, _SHARE_OF_CHANGE * _change(first))


def _change(rows: Array) -> float:
    """How much frames half a recording apart differ."""
    half = len(rows) // 2
    return _rms(rows[half:] - rows[: len(rows) - half])
