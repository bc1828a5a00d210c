"""Logs for TensorBoard."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto import event_pb2, summary_pb2  # type: ignore[import-untyped]
from tensorboard.summary.writer.record_writer import RecordWriter  # type: ignore[import-untyped]


class Board:
    """Writes in the caller's thread. PyTorch's writer prints a traceback when the disk is full."""

    def __init__(self, folder: Path, first_step: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"events.out.tfevents.{time.time():.6f}.{os.getpid()}"
        self._write(file_version="brain.Event:2")
        # Hides what a killed command logged after its last checkpoint.
        self._write(step=first_step, session_log={"status": event_pb2.SessionLog.START})

    def add(self, step: int, losses: Mapping[str, float]) -> None:
        values = [{"tag": f"loss/{name}", "simple_value": loss} for name, loss in losses.items()]
        self._write(step=step, summary=summary_pb2.Summary(value=values))

    def _write(self, **fields: Any) -> None:
        event = event_pb2.Event(wall_time=time.time(), **fields)
        with self.path.open("ab") as file:
            RecordWriter(file).write(event.SerializeToString())
