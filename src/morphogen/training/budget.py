"""How long to train."""

from dataclasses import dataclass

from morphogen.errors import require, require_range
from morphogen.training.checkpoint import State


@dataclass(frozen=True)
class Budget:
    """Steps, or wall-clock minutes of whole commands, of which this one began at `started`."""

    minutes: float
    steps: int | None
    started: float

    @classmethod
    def of(cls, minutes: float | None, steps: int | None, usual: float, started: float) -> "Budget":
        require(minutes is None or steps is None, "Give --minutes or --steps, not both.")
        require_range("--minutes", minutes, 0.01, 1_000_000)
        require_range("--steps", steps, 1, 1_000_000_000)
        return cls(minutes or usual, steps, started)

    def is_spent(self, state: State) -> bool:
        return state.step >= self.steps if self.steps else state.completed_minutes >= self.minutes

    def progress(self, state: State, reserve: float) -> float:
        """0 to 1. `reserve` is the seconds needed after the last step."""
        if self.is_spent(state):
            return 1.0
        if self.steps:
            return state.step / self.steps
        left = max(0, 60 * self.minutes - state.seconds - reserve)
        return state.training_seconds / (state.training_seconds + left) if state.step else 0
