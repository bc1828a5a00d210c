"""Weights and training state as safetensors, written atomically and only when finite."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from morphogen.errors import MorphogenError, require
from morphogen.storage import atomic_file
from morphogen.training.stepper import Stepper

CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "model.safetensors"


@dataclass
class State:
    step: int = 0
    seconds: float = 0.0  # Of whole commands.
    training_seconds: float = 0.0
    completed_minutes: float = 0.0
    skipped_updates: int = 0
    reviewed: int = 0
    best_score: float | None = None
    best_step: int = 0
    curves: list[dict[str, float]] = field(default_factory=list)


def save_tensors(path: Path, tensors: Mapping[str, Tensor], note: str = "") -> None:
    stored = {n: t.detach().to("cpu", copy=True).contiguous() for n, t in tensors.items()}
    for name, tensor in stored.items():
        require(
            tensor.isfinite().all(),
            f"Training diverged: {name} is not finite. {path} keeps its last good state.",
        )
    with atomic_file(path) as partial:
        partial.write_bytes(save(stored, {"note": note}))


def load_tensors(path: Path, note_only: bool = False) -> tuple[dict[str, Tensor], str]:
    require(
        path.is_file(), f"{path} is missing. If training was cut short, run it again to resume."
    )
    try:
        with safe_open(path, "pt") as file:
            names = [] if note_only else file.keys()
            return {name: file.get_tensor(name) for name in names}, file.metadata()["note"]
    except SafetensorError as error:
        raise MorphogenError(f"{path} is damaged ({error}).") from error


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    start = prefix + "."
    return {n.removeprefix(start): t for n, t in tensors.items() if n.startswith(start)}


def _optimised(stepper: Stepper) -> dict[str, tuple[Tensor, torch.optim.Optimizer]]:
    return {
        f"optimizers.{network}.{index}.{position}": (parameter, optimizer)
        for network, optimizers in stepper.job.optimizers.items()
        for index, optimizer in enumerate(optimizers)
        for position, parameter in enumerate(p for g in optimizer.param_groups for p in g["params"])
    }


def save_checkpoint(folder: Path, stepper: Stepper, state: State) -> None:
    tensors = prefixed("networks", stepper.job.networks.state_dict())
    tensors |= prefixed("averages", stepper.averages.state_dict())
    tensors |= prefixed("best", stepper.best.state_dict())
    for name, (parameter, optimizer) in _optimised(stepper).items():
        tensors |= prefixed(name, optimizer.state.get(parameter, {}))
    save_tensors(folder / CHECKPOINT, tensors, json.dumps(asdict(state)))


def saved_state(folder: Path) -> State:
    if not (folder / CHECKPOINT).exists():
        return State()
    return State(**json.loads(load_tensors(folder / CHECKPOINT, note_only=True)[1]))


def restore(folder: Path, stepper: Stepper) -> None:
    tensors, _ = load_tensors(folder / CHECKPOINT)
    stepper.job.networks.load_state_dict(under("networks", tensors))
    stepper.averages.load_state_dict(under("averages", tensors))
    stepper.best.load_state_dict(under("best", tensors))
    for name, (parameter, optimizer) in _optimised(stepper).items():
        for key, value in under(name, tensors).items():
            like = torch.empty_like(parameter).copy_(value) if value.ndim else value
            optimizer.state[parameter][key] = like.to(parameter.device)
