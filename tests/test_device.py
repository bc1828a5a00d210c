"""The trial of a GPU. With none here, faults that PyTorch has had are put into a second CPU."""

import pytest
import torch
import torch._dynamo  # A dispatch mode needs it, and it cannot load while a GPU is pretended.
from torch.utils._python_dispatch import TorchDispatchMode

from morphogen.training import device, self_check
from morphogen.training.device import choose_runtime

aten = torch.ops.aten


def wrong_batch_norm_gradient(operation, arguments):
    """Reads channels-last memory as if it were channels-first."""
    if operation == aten.native_batch_norm_backward.default:
        gradient, x, *rest = arguments
        return gradient, x.permute(0, 2, 3, 1).reshape(x.shape), *rest
    return arguments


def no_uneven_pooling(operation, arguments):
    pools = operation == aten._adaptive_avg_pool2d.default
    if pools and arguments[0].shape[-1] % arguments[1][-1]:
        raise RuntimeError("Adaptive pool MPS: input sizes must be divisible by output sizes.")
    return arguments


def no_kernels(operation, arguments):
    raise RuntimeError("CUDA error: no kernel image is available\nSearch for it in the manual.")


def coarse_convolutions(operation, arguments):
    """As CUDA's, which keep 10 bits."""
    if operation == aten.convolution.default:
        x, kernel, *rest = arguments
        return x.half().float(), kernel.half().float(), *rest
    return arguments


@pytest.fixture
def gpu_with(monkeypatch):
    def pretend(quirk):
        class Quirky(TorchDispatchMode):
            def __torch_dispatch__(self, operation, types, arguments=(), options=None):
                return operation(*quirk(operation, arguments), **options or {})

        def step(where):
            if where.type == "cpu":
                return right_step(where)
            with Quirky():
                return right_step(torch.device("cpu"))

        monkeypatch.setattr(self_check, "_training_step", step)

    right_step = self_check._training_step
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(device, "fault_of", self_check.fault_of.__wrapped__)
    device._warn_once.cache_clear()
    return pretend


@pytest.mark.parametrize(
    ("quirk", "reason"),
    [
        (wrong_batch_norm_gradient, "differed from the CPU's"),
        (no_uneven_pooling, "must be divisible"),
        (no_kernels, "no kernel image is available)"),
    ],
)
def test_auto_uses_the_cpu_in_place_of_a_faulty_gpu_and_says_why(gpu_with, caplog, quirk, reason):
    gpu_with(quirk)
    assert choose_runtime().device.type == "cpu"
    assert reason in caplog.text
    assert choose_runtime("mps").device.type == "mps"
    assert "may go wrong" in caplog.text


def test_auto_trusts_a_gpu_that_only_rounds_differently(gpu_with, caplog):
    gpu_with(coarse_convolutions)
    random_state = torch.get_rng_state()
    with torch.inference_mode():
        assert choose_runtime().device.type == "mps"
    assert not caplog.text
    assert torch.equal(random_state, torch.get_rng_state())
