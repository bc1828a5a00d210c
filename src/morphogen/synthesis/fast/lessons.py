"""Which real frames a step is about."""

from typing import NamedTuple

import numpy as np

from morphogen.data.timelapse import Array
from morphogen.training.frames import sparse_positions

FRAMES = 2  # Of each clip. The fewest that show whether a specimen stays itself.
_AROUND_A_GAP = FRAMES + 2
_SHORT_RANGE_SHARE = 0.25  # Frames from anywhere in a long recording are rarely neighbours.
_FURTHEST_BACK = 0.4  # Of a recording: how far a second reference may lie before the first.


class Lessons(NamedTuple):
    """Positions in N sequences. The last R of them come with references."""

    wanted: Array  # (N, FRAMES)
    references: Array  # (R, 2): the one before the wanted frames, and another.


def draw_lessons(
    rng: np.random.Generator, lengths: Array, referring: int, gap_share: float
) -> Lessons:
    """For sequences with these `lengths`, each of at least 3 frames."""
    fresh = sparse_positions(rng, lengths[:-referring], FRAMES)
    lengths = lengths[-referring:]
    short = np.maximum(_AROUND_A_GAP, lengths * rng.random(referring) ** 2).astype(int)
    ranges = np.where(rng.random(referring) < _SHORT_RANGE_SHARE, short, lengths).clip(max=lengths)
    offsets = rng.integers(lengths - ranges + 1)[:, None]

    onward = offsets + sparse_positions(rng, ranges, FRAMES + 1)
    earlier = onward[:, 0] - (_FURTHEST_BACK * lengths * rng.random(referring)).astype(int)
    onward = np.column_stack([onward, earlier.clip(0)])
    around = offsets + sparse_positions(rng, ranges.clip(_AROUND_A_GAP), _AROUND_A_GAP)
    fills_gap = (rng.random(referring) < gap_share) & (lengths >= _AROUND_A_GAP)
    positions = np.where(fills_gap[:, None], around, onward)
    return Lessons(np.vstack([fresh, positions[:, 1:-1]]), positions[:, [0, -1]])
