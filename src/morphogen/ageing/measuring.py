"""From a dataset's frames to their features, a few frames at a time."""

from dataclasses import dataclass

import numpy as np

from morphogen.ageing.appearance import describe
from morphogen.ageing.lighting import contrast, misjudged, relit
from morphogen.ageing.region import Region, find_region
from morphogen.data.parallel import in_parallel
from morphogen.data.timelapse import Array, Dataset, evenly
from morphogen.progress import progress

_BATCH = 16  # Frames. Their maps then stay in the processor's cache.
_RELIT_SEQUENCES = 40
_RELIT_FRAMES = 12  # Of each.


@dataclass(frozen=True)
class Measured:
    """The features of a dataset."""

    features: list[Array]  # (T, D) for each sequence.
    lighting: Array  # (D, D): their covariance under changes of light and focus alone.
    region: Region


def measure(dataset: Dataset) -> Measured:
    """Find the specimens and describe every frame. Neither times nor conditions take part."""
    region = find_region(dataset)
    sample = evenly(len(dataset), _RELIT_SEQUENCES)

    def features_in(views: Array) -> Array:
        return describe(contrast(views, region.background), region.weights)

    def features_of(sequence: int) -> Array:
        rows = dataset.starts[sequence] + np.arange(dataset.lengths[sequence])
        batches = np.split(rows, range(_BATCH, len(rows), _BATCH))
        return np.concatenate(
            [features_in(region.view(dataset.take(batch), sequence)) for batch in batches]
        )

    def shifts_of(seed: int) -> Array:
        sequence = sample[seed]
        rng = np.random.default_rng(seed)
        views = region.view(dataset.take(dataset.spread_rows(sequence, _RELIT_FRAMES)), sequence)
        relative = misjudged(contrast(relit(views, rng), region.background), rng)
        return np.asarray(describe(relative, region.weights) - features_in(views), float)

    shifts = np.concatenate(list(in_parallel(shifts_of, range(len(sample)))))
    features = []
    with progress("Measuring the specimens", len(dataset)) as advance:
        for measured in in_parallel(features_of, range(len(dataset))):
            features.append(measured)
            advance()
    return Measured(features, shifts.T @ shifts / len(shifts), region)
