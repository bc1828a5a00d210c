"""What the networks are told about when a frame is."""

from dataclasses import dataclass

import numpy as np

from morphogen.data.timelapse import Array

_HARMONICS = np.arange(1, 4)  # Enough to tell a morning from its afternoon in a week's recording.


@dataclass(frozen=True)
class Clock:
    """Turns times, progress and grades into the networks' input."""

    span: tuple[float, float]  # The first and the last time in the training data.
    grade_names: dict[str, list[str]]

    @property
    def width(self) -> int:
        hands = 2 * (1 + 2 * len(_HARMONICS))
        return hands + sum(len(names) for names in self.grade_names.values())

    def elapsed(self, times: Array) -> Array:
        """0 at the start of the span, and 1 at its end."""
        first, last = self.span
        return np.asarray((times - first) / (last - first))

    def reading(self, times: Array, progress: Array, grades: Array) -> Array:
        """A row of `width` numbers for each frame.

        Args:
            times: The frames' times.
            progress: How far each has come, from 0 to 1: through the stages or, without labels,
                through its own recording.
            grades: The sequence's position among each column's grades, or -1.
        """
        hands = np.stack([self.elapsed(times).clip(0, 1), progress], 1)
        angles = (hands[..., None] * np.pi * _HARMONICS).reshape(len(times), -1)
        grade_flags = [
            np.tile(np.arange(len(names)) == grade, (len(times), 1))
            for grade, names in zip(grades, self.grade_names.values(), strict=True)
        ]
        return np.hstack([2 * hands - 1, np.sin(angles), np.cos(angles), *grade_flags], dtype="f4")
