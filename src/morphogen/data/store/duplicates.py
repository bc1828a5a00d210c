"""Find recordings that were given twice, even if one copy was saved again, resized or cut short.

Different specimens can look very alike, as empty wells do. A copy also shares the way in which
its original changes, so two recordings must differ far less than each differs from itself later.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from morphogen.data.timelapse import Array, evenly, release

_SKETCH_SIDE = 8
_FINE_SIDE = 32
_NEIGHBOURS = 2  # Sequences to compare each one with.
_WINDOW = 8192  # Frames to search for each, which keeps the work linear.
_BLOCK = 256
_FRAMES_COMPARED = 6
_LEAST_OVERLAP = 0.5  # Of the shorter recording.
_SKETCH_RESIDUAL = 0.1  # In standard deviations of a picture.
_FINE_RESIDUAL = 0.15
_SHARE_OF_CHANGE = 0.25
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
    centred = rows - rows.mean(1, keepdims=True)
    spread = np.sqrt((centred**2).mean(1, keepdims=True))
    is_flat = spread <= 1e-4 * np.abs(rows).max(1, keepdims=True)
    return np.where(is_flat, 0, centred / np.where(is_flat, 1, spread))


def sketches(frames: Array) -> Array:
    """A few numbers for each frame, which brightness and contrast do not change."""
    stride = max(1, frames.shape[1] // _FINE_SIDE)
    return _standard(_binned(frames[:, ::stride, ::stride], _SKETCH_SIDE)).astype(np.float16)


def find_duplicates(store: Array, lengths: Sequence[int], every_sketch: Array) -> list[list[int]]:
    """Pairs of positions in `lengths`, which are those of the sequences in `store`."""
    starts = np.cumsum([0, *lengths]).tolist()
    rows_of = [range(start, end) for start, end in pairwise(starts)]
    owners = np.repeat(np.arange(len(lengths)), lengths)
    middles = np.array([rows[len(rows) // 2] for rows in rows_of])
    with_features = middles[every_sketch[middles].any(1)]
    pairs = set()
    for query, match in _candidates(every_sketch, owners, with_features):
        pair = (int(owners[query]), int(owners[match]))
        if pair[::-1] in pairs:
            continue
        for own, other in _alignments(rows_of[pair[0]], rows_of[pair[1]], match - query):
            if _rms(every_sketch[own] - every_sketch[other]) < _SKETCH_RESIDUAL:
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
            rows = first + evenly(count, min(count, _FRAMES_COMPARED))
            yield rows, rows + shift


def _candidates(every: Array, owners: Array, queries: Array) -> Iterator[tuple[int, int]]:
    """For each queried frame, the most alike frames of other sequences.

    Frames are sorted by one projection, in which a copy lies near its original.
    """
    direction = np.random.default_rng(0).standard_normal(int(every.shape[1]), np.float32)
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
        for query, row in zip(order[block].tolist(), likeness, strict=True):
            alike = np.flatnonzero(row > least_likeness)
            alike = near[alike[np.argsort(-row[alike], kind="stable")]]
            alike = alike[owners[alike] != owners[query]]
            firsts = np.sort(np.unique(owners[alike], return_index=True)[1])
            yield from ((query, int(match)) for match in alike[firsts[:_NEIGHBOURS]])


def _rms(differences: Array) -> float:
    return float(np.sqrt(np.mean(np.square(differences, dtype=np.float32))))


def _are_copies(one: Array, other: Array) -> bool:
    if np.array_equal(one, other):
        return True
    first = _binned(one, _FINE_SIDE)
    second = _binned(other, _FINE_SIDE)
    residual = _rms(_standard(first) - _standard(second))
    if len(one) == 1 or residual > _FINE_RESIDUAL:
        return False
    if residual < _SHARE_OF_CHANGE * _change(_standard(first)):
        return True
    # For a specimen that only brightens or darkens.
    return _rms(first - second) < min(_CODEC_LEVELS, _SHARE_OF_CHANGE * _change(first))


def _change(rows: Array) -> float:
    return _rms(np.diff(rows, axis=0))
