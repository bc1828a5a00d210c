"""A progress bar with the time left, TensorBoard logs, and the curves that reports show."""

import logging
import math
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from torch import Tensor

from morphogen.training import cluster
from morphogen.training.checkpoint import State

_CURVE_POINTS = 400
log = logging.getLogger(__name__)


class Monitor:
    def __init__(self, title: str, folder: Path | None, state: State) -> None:
        self.title = title
        self.tenth = 0
        self.board = None
        if folder:
            from morphogen.training.board import Board  # Only here: TensorBoard is slow to load.

            self.board = Board(folder / "logs", state.step + 1)
        console = Console(stderr=True)
        self.shown = cluster.rank() == 0 and log.isEnabledFor(logging.INFO)
        columns = TextColumn(title), BarColumn(), TextColumn("{task.description}")
        hidden = not (self.shown and console.is_terminal)
        self.bar = Progress(
            *columns, console=console, auto_refresh=False, disable=hidden, transient=True
        )
        self.task = self.bar.add_task("", total=1)

    def __enter__(self) -> "Monitor":
        self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def report(self, state: State, progress: float, logged: dict[str, Tensor]) -> None:
        numbers = {name: float(value) for name, value in logged.items()}
        values = {name: round(value, 5) for name, value in numbers.items() if math.isfinite(value)}
        if self.board:
            self.board.add(state.step, values)
        if not state.curves or state.step - state.curves[-1]["step"] >= state.step / _CURVE_POINTS:
            state.curves.append({"step": state.step, **values})
        left = round(state.training_seconds * (1 - progress) / progress) if progress else 0
        status = f"step {state.step:,}" + (f", {left // 60}:{left % 60:02d} left" if left else "")
        self.bar.update(self.task, completed=progress, description=status, refresh=True)
        if self.bar.disable and self.shown and self.board and int(progress * 10) > self.tenth:
            self.tenth = int(progress * 10)
            log.info("%s: %s", self.title, status)
