"""Splits that never cut through a group."""

import numpy as np

from morphogen.data.timelapse import Array, Dataset
from morphogen.errors import require


def fold_numbers(groups: Array, folds: int, seed: int = 0) -> Array:
    """A fold for each item. Groups are shuffled and dealt out in turn."""
    distinct, index = np.unique(groups, return_inverse=True)
    return np.asarray(np.random.default_rng(seed).permutation(len(distinct))[index] % folds)


def split_by_group(dataset: Dataset, folds: int = 5, seed: int = 0) -> tuple[Dataset, Dataset]:
    """A training side, and a held-out side with one in `folds` of the groups."""
    require(
        len(set(dataset.groups)) > 1,
        "The data has one group only, so nothing can be held out to measure on.",
    )
    held_out = fold_numbers(dataset.groups, folds, seed) == 0
    return dataset.subset(np.flatnonzero(~held_out)), dataset.subset(np.flatnonzero(held_out))
