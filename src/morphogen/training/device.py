"""Which device to use, at which precision."""

import logging
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from morphogen.data.timelapse import Array
from morphogen.errors import MorphogenError, require
from morphogen.training.self_check import fault_of

M = TypeVar("M", bound=nn.Module)
_MOST_WORKERS = 4  # More would queue for the interpreter.
_thread_settings = threading.Lock()
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    def autocast(self) -> AbstractContextManager[Any]:
        reduced = self.dtype != torch.float32
        # Weights change within a step, so their casts must not be cached.
        return torch.autocast(self.device.type, torch.bfloat16, reduced, cache_enabled=False)

    def place(self, network: M, frozen: bool = False) -> M:
        """Move to the device, channels-last. Frozen weights are kept at the working precision."""
        network.to(self.device, self.dtype if frozen else None)
        for parameter in network.parameters():
            if parameter.ndim == 4:
                parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
        return network

    def tensor(self, array: Array) -> Tensor:
        dtype = np.float32 if array.dtype == np.float64 else array.dtype
        return torch.from_numpy(np.require(array, dtype, ["C", "W"])).to(
            self.device, non_blocking=self.is_cuda
        )

    def images(self, frames: Array | Tensor) -> Tensor:
        """uint8 (..., H, W, C) -> floats (..., C, H, W) in 0..1."""
        return (frames if isinstance(frames, Tensor) else self.tensor(frames)).movedim(-1, -3) / 255

    def __str__(self) -> str:
        name = torch.cuda.get_device_name(self.device) if self.is_cuda else self.device.type
        return f"{name}, {str(self.dtype).removeprefix('torch.')}"


def choose_runtime(name: str = "auto") -> Runtime:
    """`auto` is a GPU that passes a trial against the CPU, and otherwise the CPU.

    Raises:
        MorphogenError: The machine has no such device.
    """
    gpus = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    present = [kind for kind, available in gpus.items() if available]
    automatic = name.lower() == "auto"
    device = _device(next(iter(present), "cpu") if automatic else name, present)
    fault = None if device.type == "cpu" else fault_of(device)
    if fault:
        _warn_once(device, fault, automatic)
        if automatic:
            device = torch.device("cpu")
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return Runtime(device, torch.bfloat16 if _has_bfloat16(device) else torch.float32)


def _device(name: str, present: list[str]) -> torch.device:
    try:
        device = torch.device(name.lower())
    except RuntimeError as error:
        raise MorphogenError(f"--device must be auto, cpu, cuda[:N] or mps, not {name}.") from error
    require(device.type in ("cpu", *present), f"This machine has no {name} device.")
    if device.type != "cuda":
        return device
    index = int(os.environ.get("LOCAL_RANK", 0)) if device.index is None else device.index
    require(index < torch.cuda.device_count(), f"This machine has no cuda:{index} device.")
    return torch.device("cuda", index)


@cache
def _warn_once(device: torch.device, fault: str, automatic: bool) -> None:
    outcome = "The CPU is used instead" if automatic else "It is used as asked, and may go wrong"
    log.warning(
        "PyTorch %s does not work properly on %s: %s. %s. Another build of PyTorch may help.",
        torch.__version__,
        device,
        fault,
        outcome,
    )


@contextmanager
def batch_workers(runtime: Runtime) -> Iterator[tuple[ThreadPoolExecutor, int]]:
    """Threads that share out the cores. Small layers run faster side by side than split up."""
    with _thread_settings:
        cores = torch.get_num_threads()
    workers = min(cores, _MOST_WORKERS) if runtime.device.type == "cpu" else 1
    all_started = threading.Barrier(workers)

    def prepare(_: int) -> None:
        all_started.wait()  # So that each thread takes one of these calls.
        torch.get_num_threads()  # PyTorch sets a thread up on first use, which would undo the rest.
        torch.set_num_threads(cores // workers)
        if runtime.is_cuda:
            torch.cuda.set_device(runtime.device)

    with ThreadPoolExecutor(workers) as pool:
        with _thread_settings:
            try:
                list(pool.map(prepare, range(workers)))
            finally:
                all_started.abort()
                # The workers' number has become the default for the host program's new threads.
                torch.set_num_threads(cores)
        yield pool, workers


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware, that is: emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA", "ALL").upper()
    allowed = any(mark in limit for mark in ("ALL", "DEFAULT", "BF16", "FP16", "AMX", "AVX10"))
    return allowed and bool(torch.cpu._is_avx512_bf16_supported())
