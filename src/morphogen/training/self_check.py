"""Whether a GPU computes what the CPU does. Some builds lack kernels, or have wrong ones."""

import warnings
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

# Of a result's length. CUDA rounds convolutions to about a thousandth, and faults are far larger.
_TOLERANCE = 0.05
_SHAPES = {
    "images": (4, 3, 14, 14),
    "convolution": (8, 3, 3, 3),
    "normalisation": (8,),
    "linear layer": (2, 8 * 3 * 3),
}


@cache
def fault_of(device: torch.device) -> str | None:
    """What goes wrong in one tiny training step on the device, if anything."""
    expected = _training_step(torch.device("cpu"))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pages on a card's architecture. The error says it.
            found = _training_step(device)
    except (RuntimeError, TypeError, AssertionError) as error:
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        return f"a trial step failed ({reason})"
    for name, right in expected.items():
        if not (found[name] - right).norm() <= _TOLERANCE * right.norm():
            return f"in a trial step, the {name} differed from the CPU's"
    return None


@torch.inference_mode(False)
@torch.enable_grad()
def _training_step(device: torch.device) -> dict[str, Tensor]:
    """The kinds of operation that Morphogen's networks use, in the same memory layout."""
    generator = torch.Generator().manual_seed(0)
    values = {}
    for name, shape in _SHAPES.items():
        value = torch.randn(shape, generator=generator).to(device)
        layout = torch.channels_last if value.ndim == 4 else torch.contiguous_format
        values[name] = value.contiguous(memory_format=layout).requires_grad_()
    images, kernel, scale, matrix = values.values()

    x = F.conv2d(F.max_pool2d(images, 2), kernel, padding=1)
    x = F.batch_norm(x, None, None, scale, training=True).tanh()
    # Trained networks normalise with stored statistics, which is another kernel.
    mean = torch.zeros_like(scale)
    x = F.batch_norm(x, mean, mean + 1, scale)
    x = F.interpolate(x, scale_factor=2.0, mode="bilinear")
    axis = torch.linspace(-0.9, 0.9, 14, device=device)
    places = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1).expand(len(x), -1, -1, -1)
    x = F.grid_sample(x, places, padding_mode="border", align_corners=True)
    x = F.adaptive_avg_pool2d(x, 3)  # Uneven: 3 does not divide 14.
    loss = F.linear(x.flatten(1), matrix).square().mean()
    loss.backward()

    results = {"loss": loss.detach()}
    for name, value in values.items():
        assert value.grad is not None
        results[f"gradient of the {name}"] = value.grad
    return {name: value.cpu() for name, value in results.items()}
