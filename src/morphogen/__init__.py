"""Generate, stage and grade time-lapses of biological development."""

import importlib
from typing import TYPE_CHECKING, Any

from morphogen.data.options import ReadOptions
from morphogen.errors import MorphogenError

if TYPE_CHECKING:
    from morphogen.commands import grade, stage
    from morphogen.commands.benefit import benefit
    from morphogen.commands.blind import blind
    from morphogen.commands.compare import compare
    from morphogen.commands.crop import crop
    from morphogen.commands.demo import demo
    from morphogen.commands.evaluate import evaluate
    from morphogen.commands.forecast import forecast
    from morphogen.commands.generate import generate
    from morphogen.commands.label import label
    from morphogen.commands.montage import montage
    from morphogen.commands.prepare import prepare
    from morphogen.commands.tempo import tempo
    from morphogen.commands.train import train
    from morphogen.data.loading import load
    from morphogen.data.simulator import simulate
    from morphogen.data.simulator_fields import simulate_field
    from morphogen.data.timelapse import Dataset, TimeLapse
    from morphogen.data.torch_dataset import TimeLapseDataset
    from morphogen.synthesis.run import Run

# Imported on first use, since PyTorch takes seconds to load and --help should not.
_HOMES = {
    "Dataset": "data.timelapse",
    "Run": "synthesis.run",
    "TimeLapse": "data.timelapse",
    "TimeLapseDataset": "data.torch_dataset",
    "benefit": "commands.benefit",
    "blind": "commands.blind",
    "compare": "commands.compare",
    "crop": "commands.crop",
    "demo": "commands.demo",
    "evaluate": "commands.evaluate",
    "forecast": "commands.forecast",
    "generate": "commands.generate",
    "label": "commands.label",
    "load": "data.loading",
    "montage": "commands.montage",
    "prepare": "commands.prepare",
    "simulate": "data.simulator",
    "simulate_field": "data.simulator_fields",
    "tempo": "commands.tempo",
    "train": "commands.train",
}
__all__ = [
    "Dataset",
    "MorphogenError",
    "ReadOptions",
    "Run",
    "TimeLapse",
    "TimeLapseDataset",
    "benefit",
    "blind",
    "compare",
    "crop",
    "demo",
    "evaluate",
    "forecast",
    "generate",
    "grade",
    "label",
    "load",
    "montage",
    "prepare",
    "simulate",
    "simulate_field",
    "stage",
    "tempo",
    "train",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("morphogen.storage").morphogen_version()
    if name in ("stage", "grade"):
        return importlib.import_module(f"morphogen.commands.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'morphogen' has no attribute '{name}'")
    return getattr(importlib.import_module(f"morphogen.{_HOMES[name]}"), name)
