"""Several processes started by torchrun. With one process, all of this does nothing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from morphogen.training.device import Runtime

T = TypeVar("T")


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def processes() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


@contextmanager
def joined(runtime: Runtime) -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or dist.is_initialized():
        yield
        return
    backend = "cpu:gloo,cuda:nccl" if runtime.is_cuda else "gloo"
    # The others wait this long at most while the first process prepares the data.
    dist.init_process_group(backend, timeout=timedelta(hours=2))
    try:
        yield
        dist.barrier()  # A process that exits straight after its last message can abort in gloo.
    finally:
        dist.destroy_process_group()


def from_first(value: T) -> T:
    """The first process's value, on all of them."""
    box = [value]
    if processes() > 1:
        dist.broadcast_object_list(box, device=torch.device("cpu"))
    return box[0]


def copy_from_first(tensors: Sequence[Tensor]) -> None:
    for tensor in tensors if processes() > 1 else []:
        dist.broadcast(shared := tensor.detach().contiguous(), 0)
        tensor.detach().copy_(shared)


def average(tensors: Sequence[Tensor]) -> None:
    """In place, over all processes, in one message."""
    if processes() > 1:
        flat = torch.cat([tensor.flatten() for tensor in tensors]) / processes()
        dist.all_reduce(flat)
        for tensor, part in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(part.view(tensor.shape))
