"""One training step: gradients, the guard against non-finite values, updates and averages."""

import copy
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import get_total_norm

from morphogen.training import cluster
from morphogen.training.device import Runtime
from morphogen.training.job import Batch, Job, Loss, Moment

_EAGER_STEPS = 2  # Before a variant is recorded as a CUDA graph; they create optimiser state.
Recorded = tuple[torch.cuda.CUDAGraph, dict[str, Tensor], dict[str, Tensor]]


class Stepper:
    def __init__(self, job: Job, runtime: Runtime, seed: int) -> None:
        self.job, self.runtime, self.seed = job, runtime, seed
        cluster.copy_from_first([*job.networks.parameters(), *job.networks.buffers()])
        self.averages = nn.ModuleDict({n: copy.deepcopy(job.networks[n]) for n in job.averaged})
        job.averages = self.averages.requires_grad_(False)
        self.rate_factor = 1.0  # On top of the job's own.
        self.shares = {name: torch.zeros((), device=runtime.device) for name in job.averaged}
        self.skipped = torch.zeros((), device=runtime.device)
        optimizers = [optimizer for own in job.optimizers.values() for optimizer in own]
        self.rates = [(group, group["lr"]) for o in optimizers for group in o.param_groups]
        self.waits = not (runtime.is_cuda and all(o.defaults.get("fused") for o in optimizers))
        for group, rate in [] if self.waits else self.rates:
            group["lr"] = torch.tensor(rate, device=runtime.device)
        self.records = not self.waits and cluster.processes() == 1
        self.seen: Counter[Hashable] = Counter()
        self.graphs: dict[Hashable, Recorded] = {}
        self.stream = torch.cuda.Stream() if self.records else None

    def step(self, moment: Moment) -> dict[str, Tensor]:
        """All randomness follows from the seed and the step, so a resumed run repeats it."""
        rng = np.random.default_rng([self.seed, moment.step, cluster.rank()])
        seed = int(rng.integers(2**62))
        if self.runtime.device.type == "cpu":
            torch.default_generator.manual_seed(seed)
        else:
            torch.get_device_module(self.runtime.device).manual_seed(seed)
        batch = self.job.draw(rng, moment)
        factor = self.job.rate(moment) * self.rate_factor
        for group, rate in self.rates:
            group["lr"] = rate * factor if self.waits else group["lr"].fill_(rate * factor)
        for name, decay in self.job.averaged.items():
            self.shares[name].fill_(1 - min(decay, moment.step / (moment.step + 20)))
        tensors = {name: self.runtime.tensor(array) for name, array in batch.arrays.items()}
        return self._replay(batch, tensors) if self.records else self._run(tensors, batch.variant)

    def forget_gradients(self) -> None:
        """Start the optimisers afresh. In place, since recorded graphs use these very tensors."""
        for optimizers in self.job.optimizers.values():
            for optimizer in optimizers:
                for state in optimizer.state.values():
                    for value in state.values():
                        value.zero_()

    def _replay(self, batch: Batch, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """These networks are small, so launching their kernels one by one would take most time."""
        assert self.stream
        self.seen[batch.variant] += 1
        if self.seen[batch.variant] <= _EAGER_STEPS:
            torch.cuda.synchronize()
            with torch.cuda.stream(self.stream):
                logged = self._run(tensors, batch.variant)
            torch.cuda.synchronize()
            return logged
        if batch.variant not in self.graphs:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"):
                logged = self._run(tensors, batch.variant)
            self.graphs[batch.variant] = graph, tensors, logged
        graph, inputs, logged = self.graphs[batch.variant]
        for name, tensor in tensors.items():
            inputs[name].copy_(tensor)
        graph.replay()
        return logged

    def _run(self, tensors: dict[str, Tensor], variant: Hashable) -> dict[str, Tensor]:
        losses, logged = self.job.losses(tensors, variant), dict[str, Tensor]()
        while True:
            with self.runtime.autocast():
                loss = next(losses, None)
            if loss is None:
                return logged
            self._update(loss)
            logged |= {n: v.detach() for n, v in {loss.network: loss.value, **loss.parts}.items()}

    def _update(self, loss: Loss) -> None:
        network = self.job.networks[loss.network]
        parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        gradients = _gradients(loss, parameters)
        present = [gradient for gradient in gradients if gradient is not None]
        value = loss.value.detach().float().clone()
        cluster.average([*present, value])
        bad = ~(get_total_norm(present) + value).isfinite()
        self.skipped += bad
        if self.waits and bad:
            return
        for parameter, gradient in zip(parameters, gradients, strict=True):
            # Fused optimisers pair values by their place in memory, so the layouts must agree.
            if gradient is not None and gradient.stride() != parameter.stride():
                gradient = torch.empty_like(parameter).copy_(gradient)
            parameter.grad = gradient
        for optimizer in self.job.optimizers[loss.network]:
            if not self.waits:
                optimizer.found_inf = bad.float()  # type: ignore[attr-defined]
            optimizer.step()
        network.zero_grad()
        if loss.network in self.averages:
            with torch.no_grad():
                pairs = zip(
                    self.averages[loss.network].parameters(), network.parameters(), strict=True
                )
                for average, parameter in pairs:
                    average.lerp_(parameter, self.shares[loss.network])


def _gradients(loss: Loss, parameters: Sequence[nn.Parameter]) -> Sequence[Tensor | None]:
    shared = loss.capped is not None
    main = torch.autograd.grad(loss.value, parameters, retain_graph=shared, allow_unused=True)
    if loss.capped is None:
        return main
    extra = torch.autograd.grad(loss.capped, parameters, allow_unused=True)
    norms = [get_total_norm([g for g in part if g is not None]) for part in (main, extra)]
    scale = (loss.cap * norms[0] / (norms[1] + 1e-12)).clamp(max=1)
    return [
        a if b is None else b * scale if a is None else torch.addcmul(a, b, scale)
        for a, b in zip(main, extra, strict=True)
    ]
