"""What is to be cut from a field, and what the user must be told about it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from morphogen.cropping.images import enlarged_places
from morphogen.cropping.keys import Keys
from morphogen.data.recordings import Recording
from morphogen.data.timelapse import Array


@dataclass(eq=False)
class Specimen:
    """It has either a `path` or `given` places."""

    label: str  # Within its field. The sequence's name is made from it.
    width: float  # That it needs, in source pixels; 0 if unknown.
    path: Array | None = None  # (keys, 2), with the drift taken out, in the key frames' pixels.
    given: Array | None = None  # (frames, 2) in source pixels; NaN where it is not to be cut.
    radius: float = 0.0  # In the key frames' pixels, if it moves by itself.
    name: str = ""


@dataclass(frozen=True)
class Incident:
    """Something that happened to a specimen after one frame, and by another."""

    specimen: Specimen
    what: str
    after: int
    by: int
    others: tuple[Specimen, ...] = ()


@dataclass(frozen=True)
class LeftOut:
    """Something with a specimen's shape that is not cut. Its place is in the last frame."""

    x: float
    y: float
    width: float
    reason: str


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Key frames that wait on disk, so that memory does not grow with the number of fields."""

    indices: Array
    motions: Array
    factor: int
    file: Path

    @classmethod
    def stored(cls, keys: Keys, file: Path) -> "Landmarks":
        np.savez(file, *keys.images)
        return cls(keys.indices, keys.motions, keys.factor, file)

    def image(self, key: int) -> Array:
        with np.load(self.file) as images:
            return np.asarray(images[f"arr_{key}"])


@dataclass(eq=False)
class FieldPlan:
    recording: Recording
    landmarks: Landmarks | None = None  # Without them, drift is not corrected.
    specimens: list[Specimen] = field(default_factory=list)
    incidents: list[Incident] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    like_bubbles: bool = False

    def leave_out(self, specimen: Specimen, reason: str) -> None:
        assert specimen.path is not None
        assert self.landmarks
        x, y = in_source(specimen.path[-1], self.landmarks).round().tolist()
        self.left_out.append(LeftOut(x, y, round(specimen.width), reason))
        self.specimens.remove(specimen)
        self.incidents = [one for one in self.incidents if one.specimen is not specimen]

    @property
    def keeps_labels(self) -> bool:
        """A field's stages and grades can only be those of a specimen that is alone in it."""
        return len(self.specimens) == 1

    def time_text(self, frame: int) -> str:
        time = self.recording.times[frame]
        return f"{time:.4g} h" if self.recording.timed else f"step {time:g}"


def in_source(place: Array, keys: Keys | Landmarks) -> Array:
    return enlarged_places(place, keys.factor)


def in_keys(place: Array, keys: Keys | Landmarks) -> Array:
    return enlarged_places(place, 1 / keys.factor)
