"""Optimisers that run without waiting for the GPU."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from morphogen.training.device import Runtime


def adam(
    parameters: Iterable[nn.Parameter],
    runtime: Runtime,
    rate: float,
    betas: tuple[float, float] = (0.9, 0.999),
    decay: float = 0.0,
) -> Optimizer:
    return torch.optim.AdamW(
        parameters, rate, betas, weight_decay=decay, fused=True, capturable=runtime.is_cuda
    )


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with singular values near 1 (a Newton-Schulz iteration)."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / (x.norm() + 1e-7)
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class Muon(Optimizer):
    """Orthogonalised momentum (Jordan et al. 2024): weak directions learn as fast as strong ones.

    PyTorch's own takes neither convolutions nor a rate and a skip flag that live on the GPU.
    """

    found_inf: Tensor | None = None

    def __init__(self, parameters: Iterable[nn.Parameter], runtime: Runtime, rate: float) -> None:
        super().__init__(parameters, {"lr": rate, "fused": True})
        self.dtype = runtime.dtype

    @staticmethod
    def suits(parameter: Tensor) -> bool:
        return parameter.ndim > 1 and min(len(parameter), parameter[0].numel()) >= 24

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            rate = group["lr"] if self.found_inf is None else group["lr"] * (1 - self.found_inf)
            for parameter in group["params"]:
                state, gradient = self.state[parameter], parameter.grad
                if not state:
                    state["momentum"] = torch.zeros_like(parameter)
                if self.found_inf is not None:
                    gradient = torch.where(self.found_inf > 0, state["momentum"], gradient)
                # With channels last, this order makes the matrix a view and not a copy.
                momentum = state["momentum"].lerp_(gradient, 0.5).movedim(1, -1)
                update = orthogonalised(momentum.flatten(1).to(self.dtype))
                size = 0.3 * max(update.shape) ** 0.5  # About the length of Adam's step.
                parameter.movedim(1, -1).sub_(
                    update.float().reshape(momentum.shape) * (rate * size)
                )
