"""Weights and training state as safetensors, written atomically and only when finite."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from morphogen.errors import MorphogenError, require
from morphogen.storage import read_checked, write_checked
from morphogen.training.stepper import Stepper

CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "model.safetensors"
_REMEDY = "Restore the folder from a backup, or train again with another --out."
_CHECKPOINT_REMEDY = (
    "Only further training needs it. Restore the folder from a backup, "
    "or train again with another --out."
)


@dataclass
class State:
    step: int = 0
    seconds: float = 0.0  # Of whole commands.
    training_seconds: float = 0.0
    completed_minutes: float = 0.0
    skipped_updates: int = 0
    reviewed: int = 0  # The part of the budget in which a review was last considered.
    best_score: float | None = None
    best_step: int = 0
    bad_reviews: int = 0  # In a row.
    setbacks: int = 0  # How often training went back to its best state.
    curves: list[dict[str, float]] = field(default_factory=list)


def save_tensors(path: Path, tensors: Mapping[str, Tensor], note: str = "") -> None:
    stored = {n: t.detach().to("cpu", copy=True).contiguous() for n, t in tensors.items()}
    for name, tensor in stored.items():
        require(
            tensor.isfinite().all(),
            f"Training diverged: {name} is not finite. {path} keeps its last good state.",
        )
    write_checked(path, save(stored, {"note": note}))


def load_tensors(path: Path, remedy: str = _REMEDY) -> tuple[dict[str, Tensor], str]:
    """A weight file's tensors and its note. `remedy` says what to do if it is damaged."""
    require(
        path.is_file(), f"{path} is missing. If training was cut short, run it again to resume."
    )
    content = read_checked(path, remedy)
    try:
        return load(content), _header(content)["__metadata__"]["note"]
    except (SafetensorError, KeyError) as error:
        raise MorphogenError(f"{path} is damaged ({error}). {remedy}") from error


def _header(content: bytes) -> Any:
    """safetensors gives a file's metadata only by mapping it. It is JSON, after its length."""
    length = int.from_bytes(content[:8], "little")
    return json.loads(content[8 : 8 + length])


def load_weights(network: nn.Module, tensors: Mapping[str, Tensor], path: Path) -> None:
    """Fill `network` with tensors from the file `path`, or say that they are not its own."""
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise MorphogenError(
            f"{path} holds the weights of another network than its folder describes. {_REMEDY}"
        ) from error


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


def save_checkpoint(
    folder: Path, stepper: Stepper, state: State, best: Mapping[str, Tensor]
) -> None:
    tensors = prefixed("networks", stepper.job.networks.state_dict())
    tensors |= prefixed("averages", stepper.averages.state_dict())
    tensors |= best
    for name, (parameter, optimizer) in _optimised(stepper).items():
        tensors |= prefixed(name, optimizer.state.get(parameter, {}))
    save_tensors(folder / CHECKPOINT, tensors, json.dumps(asdict(state)))


def load_checkpoint(folder: Path) -> tuple[dict[str, Tensor], State]:
    """The tensors and the state. Without a checkpoint, none and that of a new start."""
    path = folder / CHECKPOINT
    if not path.exists():
        return {}, State()
    tensors, note = load_tensors(path, _CHECKPOINT_REMEDY)
    try:
        return tensors, msgspec.convert(json.loads(note), State)
    except (ValueError, msgspec.ValidationError) as error:
        raise MorphogenError(f"{path} is damaged ({error}). {_CHECKPOINT_REMEDY}") from error


def saved_state(folder: Path) -> State:
    return load_checkpoint(folder)[1]


def restore(stepper: Stepper, tensors: Mapping[str, Tensor], path: Path) -> None:
    """Put the networks and optimisers as they were in the checkpoint `path`."""
    load_weights(stepper.job.networks, under("networks", tensors), path)
    load_weights(stepper.averages, under("averages", tensors), path)
    for name, (parameter, optimizer) in _optimised(stepper).items():
        for key, value in under(name, tensors).items():
            like = torch.empty_like(parameter).copy_(value) if value.ndim else value
            optimizer.state[parameter][key] = like.to(parameter.device)
