"""A training step and sampling, against the plain formulas run as the released code runs them."""

import itertools

import numpy as np
import plain
import torch
import torch.nn.functional as F
from common import parser, seconds, show

import morphogen
from morphogen.nets import tganv2
from morphogen.staging.labels import stages_of
from morphogen.synthesis.recipe import Setup, recipe_type
from morphogen.synthesis.run import draw, render
from morphogen.synthesis.settings import Settings, Steering
from morphogen.synthesis.tganv2 import PENALTY_EVERY, draw_kept
from morphogen.training.device import choose_runtime
from morphogen.training.job import Moment
from morphogen.training.stepper import Stepper
from morphogen.weights import RESNET, network

BATCH = FRAMES = 20


class Baseline:
    """Float32, the released padding, the penalty on every step, two generator passes."""

    def __init__(self, dataset, device, classify):
        self.device, self.rng = device, np.random.default_rng(0)
        self.real = torch.from_numpy(dataset.array()[:BATCH]).to(device).movedim(-1, 2) / 127.5 - 1
        self.generator = tganv2.Generator(dataset.size, 1).to(device)
        self.judge = tganv2.Discriminators(1).to(device)
        self.optimizers = [
            torch.optim.Adam(n.parameters(), 1e-4, (0.0, 0.9)) for n in (self.judge, self.generator)
        ]
        self.classifier = network(RESNET, num_classes=1000).to(device) if classify else None

    def generate(self, count, kept=None):
        noise = 2 * torch.rand(count, 256, device=self.device) - 1
        return plain.generate(self.generator, noise, FRAMES, kept)

    def update(self, which, loss):
        self.optimizers[which].zero_grad()
        loss.backward()
        self.optimizers[which].step()

    def step(self):
        kept = [torch.from_numpy(k).to(self.device) for k in draw_kept(self.rng, FRAMES)]
        real = [x.requires_grad_() for x in tganv2.real_pyramid(self.real, kept)]
        with torch.no_grad():
            fake = self.generate(BATCH, kept)
        on_real, on_fake = (plain.discriminate(self.judge, x, released=True) for x in (real, fake))
        penalty = sum(
            g.square().sum() for g in torch.autograd.grad(on_real.sum(), real, create_graph=True)
        )
        self.update(0, F.softplus(-on_real).mean() + F.softplus(on_fake).mean() + 0.5 * penalty)
        if self.classifier:
            with torch.no_grad():
                for frame in self.generate(5).flatten(0, 1):
                    int(self.classifier(frame.expand(1, 3, -1, -1)).argmax())
        logits = plain.discriminate(self.judge, self.generate(BATCH, kept), released=True)
        self.update(1, F.softplus(-logits).mean())


def each(step, warm_up, count):
    def run(times):
        for _ in range(times):
            step()
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    run(warm_up)
    return seconds(lambda: run(count)) / count


def ours(recipe, dataset, runtime, progress=0.5):
    kind = recipe_type(recipe)
    settings = Settings(recipe, dataset.size, **kind.defaults(runtime, False))
    job = kind(Setup(dataset, settings, stages_of(dataset), runtime))
    stepper, steps = Stepper(job, runtime, 0), itertools.count()
    for step in range(12 if runtime.is_cuda else 2):  # Kernels, or graphs, for each kind of step.
        for offset in (0, 1):
            stepper.step(Moment(step * PENALTY_EVERY + offset, progress))
    # Whole cycles of the lazy penalty.
    return each(lambda: stepper.step(Moment(next(steps), progress)), 0, 2 * PENALTY_EVERY), job


def sampling(job, baseline, runtime):
    sampler = job.sampler(job.averages)
    baseline.generator.eval()
    batches = (16, 64) if runtime.is_cuda else (1, 2, 4, 8)
    with torch.inference_mode():
        theirs = max(
            n / each(lambda n=n: baseline.generate(n).cpu(), 1, max(2, 16 // n)) for n in batches
        )
    count = job.sampler_type.batch_size(runtime, FRAMES, job.settings.size)
    specimens = draw(sampler, 0, range(count), FRAMES, Steering())
    return count / each(lambda: render(sampler, runtime, specimens), 1, 8), theirs


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--size", type=int, default=64)
    arguments.add_argument("--recipes", nargs="+", default=["tganv2", "tdgan"])
    options = arguments.parse_args()
    runtime = choose_runtime()
    dataset = morphogen.load(morphogen.simulate(BATCH, FRAMES), options.size)
    print(runtime, f"{options.size} px")
    for recipe in options.recipes:
        step, job = ours(recipe, dataset, runtime, 0.7)
        show(f"{recipe} step, ms", 1000 * step)
        if recipe in ("tganv2", "tdgan"):
            baseline = Baseline(dataset, runtime.device, classify=recipe == "tdgan")
            plain_step = each(baseline.step, *((6, 10) if runtime.is_cuda else (2, 6)))
            show("  baseline, ms", 1000 * plain_step)
            show("  times as fast", plain_step / step, low=5 if recipe == "tganv2" else 4)
        if recipe == "tganv2":
            fast, slow = sampling(job, baseline, runtime)
            show(
                f"  sampling, {fast:.0f} against {slow:.0f} clips/s; times as fast",
                fast / slow,
                low=3,
            )
