"""Key frames: a few small frames of a field, in which its specimens are found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morphogen.cropping.drift import measure_drift
from morphogen.cropping.images import grey, halved, pictured, sampled, shrunk
from morphogen.cropping.motions import carried, carried_back
from morphogen.data.recordings import Recording
from morphogen.data.timelapse import Array, evenly
from morphogen.errors import MorphogenError, require

_LONGEST_SIDE = 1000  # Drift is found to a tenth of a pixel, so more would add little.
_LEAST_RADIUS = 8  # With fewer pixels, a specimen's outline is hard to judge.
_MOST_BYTES = 300_000_000
_FEWEST_KEYS = 4
_PATCH_RADIUS = 6  # Samples from a patch's centre to its edge.


@dataclass(frozen=True, eq=False)
class Keys:
    """Places here are in the small pixels of the last key frame, with the drift taken out."""

    indices: Array  # Among the field's frames.
    images: list[Array]  # (H, W, C)
    factor: int  # Source pixels to one of these.

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def greys(self) -> list[Array]:
        return [grey(image) for image in self.images]

    @cached_property
    def parts(self) -> list[tuple[slice, slice]]:
        """What is not padding."""
        return [pictured(image) for image in self.greys]

    @cached_property
    def motions(self) -> Array:
        return measure_drift(self.greys)

    @cached_property
    def _pyramids(self) -> list[list[Array]]:
        pyramids = [[image] for image in self.greys]
        for levels in pyramids:
            while min(levels[-1].shape) >= 4 * _PATCH_RADIUS:
                levels.append(halved(levels[-1]))
        return pyramids

    def searched(self, key: int, find: Callable[[Array], Array]) -> Array:
        """The spots that a function finds in a key frame without its padding, in frame places."""
        rows, columns = self.parts[key]
        spots = find(self.images[key][rows, columns])
        spots["centre"] += (columns.start, rows.start)
        spots["key"] = key
        return spots

    def seen_at(self, key: int, centres: Array) -> Array:
        """Where steady places lie in a key frame."""
        return carried(centres, self.motions[key], self.greys[key].shape)

    def steadied(self, key: int, places: Array) -> Array:
        """The opposite of `seen_at`."""
        return carried_back(places, self.motions[key], self.greys[key].shape)

    def holds(self, key: int, centres: Array, margins: Array | float = 0) -> Array:
        """Whether places lie in a key frame, at least a margin from its border."""
        places = self.seen_at(key, centres)
        rows, columns = self.parts[key]
        room = np.minimum(places - [columns.start, rows.start], [columns.stop, rows.stop] - places)
        return np.asarray(room.min(-1) >= margins)

    def around(self, key: int, centres: Array, radii: Array, pattern: Array) -> Array:
        """Brightness at a pattern of complex offsets, in radii, around each place.

        Large things are read from a smaller image, so that samples do not skip their texture.
        """
        levels = self._pyramids[key]
        wanted = np.log2(np.maximum(radii / _PATCH_RADIUS, 1)).astype(int)
        wanted = np.minimum(wanted, len(levels) - 1)
        places = self.seen_at(key, centres) @ np.array([1, 1j])
        values = np.empty((len(centres), pattern.size), np.float32)
        for level in np.unique(wanted):
            chosen = wanted == level
            points = places[chosen, None] + radii[chosen, None] * pattern.ravel()
            points = (points + (0.5 + 0.5j)) / 2**level - (0.5 + 0.5j)
            values[chosen] = sampled(levels[level], points.real, points.imag)
        return values.reshape(len(centres), *pattern.shape)


def reduction(recording: Recording, radius: float = np.inf) -> int:
    """The power of two by which a field is shrunk, given its specimens' radius."""
    factor = 1
    while (
        max(recording.shape[:2]) > _LONGEST_SIDE * factor and radius >= 2 * factor * _LEAST_RADIUS
    ):
        factor *= 2
    return factor


def take_keys(recording: Recording, count: int, factor: int, also: Sequence[int] = ()) -> Keys:
    """Evenly spaced frames, from the first to the last, and `also` these, as memory allows."""
    height, width, channels = recording.shape
    pixel_bytes = channels * recording.dtype.itemsize + 6  # With its grey pyramid.
    affordable = _MOST_BYTES * factor**2 // (height * width * pixel_bytes)
    wanted = evenly(len(recording), min(count, len(recording), max(affordable, _FEWEST_KEYS)))
    wanted = np.union1d(wanted, np.unique(also)[: len(wanted)]).astype(int)
    indices = []
    images = []
    for index, frame in zip(wanted, recording.frames(wanted.tolist()), strict=True):
        if frame is not None:
            require_usual_shape(recording, index, frame)
            indices.append(index)
            images.append(shrunk(frame, factor))
    require(images, f"{recording.name} has too few frames that can be read.")
    return Keys(np.array(indices), images, factor)


def require_usual_shape(recording: Recording, index: int, frame: Array) -> None:
    if frame.shape != recording.shape:
        found, usual = (" x ".join(map(str, shape)) for shape in (frame.shape, recording.shape))
        raise MorphogenError(
            f"{recording.name}: frame {index + 1} is {found} (rows, columns, channels), but the "
            f"first is {usual}. A field's frames must all have one size."
        )
