"""Small, smooth problems, solved on all their data at once."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor


def minimise(
    parameters: Iterable[Tensor],
    loss: Callable[[], Tensor],
    iterations: int = 50,
    tolerance: float = 1e-9,
) -> None:
    """L-BFGS, until an iteration gains less than `tolerance`. The parameters change in place."""
    optimizer = torch.optim.LBFGS(
        list(parameters),
        max_iter=iterations,
        tolerance_change=tolerance,
        history_size=12,
        line_search_fn="strong_wolfe",
    )

    def closure() -> Tensor:
        optimizer.zero_grad()
        value = loss()
        value.backward()
        return value

    with torch.enable_grad():
        optimizer.step(closure)
