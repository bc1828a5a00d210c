"""Key frames: a few small frames of a field, in which its specimens are found."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morphogen.cropping.drift import measure_drift
from morphogen.cropping.images import grey, halved, sampled
from morphogen.data.timelapse import Array

_PATCH_RADIUS = 6  # Samples from a patch's centre to its edge.


@dataclass(frozen=True, eq=False)
class Keys:
    """Places here are in the small pixels of the last key frame, with the drift taken out."""

    indices: Array  # Among the field's frames.
    images: list[Array]  # (H, W, C), float32
    factor: int  # Source pixels to one of these.

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def greys(self) -> list[Array]:
        return [grey(image) for image in self.images]

    @cached_property
    def measured_shifts(self) -> Array:
        return measure_drift(self.greys)

    @cached_property
    def shifts(self) -> Array:
        """A frame with nothing to go by is taken to lie where the next one does."""
        shifts = self.measured_shifts.copy()
        for key in reversed(range(len(self) - 1)):
            if np.isnan(shifts[key, 0]):
                shifts[key] = shifts[key + 1]
        return shifts

    @cached_property
    def _pyramids(self) -> list[list[Array]]:
        pyramids = [[image] for image in self.greys]
        for levels in pyramids:
            while min(levels[-1].shape) >= 4 * _PATCH_RADIUS:
                levels.append(halved(levels[-1]))
        return pyramids

    def holds(self, key: int, centres: Array, margins: Array | float = 0) -> Array:
        """Whether places lie in a key frame, at least a margin from its border."""
        places = centres + self.shifts[key]
        room = np.minimum(places, np.array(self.greys[key].shape[::-1]) - 1 - places)
        return np.asarray(room.min(-1) >= margins)

    def around(self, key: int, centres: Array, radii: Array, pattern: Array) -> Array:
        """Brightness at a pattern of complex offsets, in radii, around each place.

        Large things are read from a smaller image, so that samples do not skip their texture.
        """
        levels = self._pyramids[key]
        wanted = np.log2(np.maximum(radii / _PATCH_RADIUS, 1)).astype(int)
        wanted = np.minimum(wanted, len(levels) - 1)
        places = (centres + self.shifts[key]) @ np.array([1, 1j])
        values = np.empty((len(centres), pattern.size), np.float32)
        for level in np.unique(wanted):
            chosen = wanted == level
            points = places[chosen, None] + radii[chosen, None] * pattern.ravel()
            points = (points + (0.5 + 0.5j)) / 2**level - (0.5 + 0.5j)
            values[chosen] = sampled(levels[level], points.real, points.imag)
        return values.reshape(len(centres), *pattern.shape)
