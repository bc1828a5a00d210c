"""A trained run, loaded for generating."""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from morphogen.data.timelapse import Array, Pixels, TimeLapse
from morphogen.errors import MorphogenError, require, require_range
from morphogen.storage import PathLike, read_manifest
from morphogen.synthesis.copy_check import CopyCheck, query_of
from morphogen.synthesis.recipe import Sampler, Specimen, recipe_type
from morphogen.synthesis.settings import MAX_GENERATED_FRAMES, MAX_SEED, Steering, option
from morphogen.training.checkpoint import WEIGHTS, load_tensors, prefixed, save_tensors, under
from morphogen.training.device import Runtime, batch_workers, choose_runtime

RUN = "run"
MAX_COUNT = 1_000_000
_TRIES_ON_ONE_COURSE = 10  # Rare courses look most alike: dropping them at once would thin them.
_PATIENCE = 300  # Copies in a row, after which the run is taken to make nothing else.


@torch.inference_mode()
def render(sampler: Sampler, runtime: Runtime, specimens: Sequence[Specimen]) -> Tensor:
    """Clips (N, T, H, W, C) in 0..1, on the host."""
    names = specimens[0].inputs
    inputs = {name: runtime.tensor(np.stack([s.inputs[name] for s in specimens])) for name in names}
    with runtime.autocast():
        return sampler(inputs).clamp_(0, 1).movedim(2, -1).cpu()


def draw(
    sampler: Sampler, seed: int, numbers: range, frames: int, steering: Steering
) -> list[Specimen]:
    return [
        sampler.draw(np.random.default_rng([seed, number]), frames, steering) for number in numbers
    ]


def save_model(folder: Path, sampler: Sampler, copies: CopyCheck) -> None:
    """Weights with their description in one file, so that a kill cannot part them."""
    tensors = prefixed("sampler", sampler.state_dict())
    tensors |= prefixed("copies", copies.to_tensors())
    save_tensors(folder / WEIGHTS, tensors, json.dumps(sampler.config))


@dataclass
class Tally:
    replaced: int = 0


class Run:
    """Load once, generate many times."""

    def __init__(self, folder: PathLike, device: str = "auto") -> None:
        self.folder = Path(folder)
        self.manifest: dict[str, Any] = read_manifest(self.folder, RUN)
        self.runtime = choose_runtime(device)
        self.recipe: str = self.manifest["settings"]["recipe"]
        self.size: int = self.manifest["settings"]["size"]
        self.pixels = Pixels(**self.manifest["pixels"])
        tensors, config = load_tensors(self.folder / WEIGHTS)
        self.sampler = recipe_type(self.recipe).sampler_type(json.loads(config))
        self.sampler.load_state_dict(under("sampler", tensors))
        self.runtime.place(self.sampler).eval().requires_grad_(False)
        self.copies = CopyCheck.from_tensors(under("copies", tensors))

    def frames_for(self, frames: int | None, steering: Steering) -> int:
        asked = steering.asked()
        require(
            self.sampler.steerable or not asked,
            f"The {self.recipe} recipe cannot be steered, so {option(next(iter(asked), ''))} has "
            "no effect on it. Train with --recipe fast.",
        )
        require(
            self.manifest["timed"] or not steering.hours,
            "This run's data had no times in hours. Train with --interval to use --hours.",
        )
        lengths = {len(steering.timeline), len(steering.hours), frames or 0} - {0}
        require(
            len(lengths) < 2, "--frames, --timeline and --hours must agree on the number of frames."
        )
        require_range("--frames", frames, 1, MAX_GENERATED_FRAMES)
        frames = lengths.pop() if lengths else int(self.manifest["frames"])
        require_range("--frames", frames, 1, MAX_GENERATED_FRAMES)
        return frames

    def sequences(
        self,
        count: int,
        frames: int | None = None,
        seed: int = 0,
        steering: Steering | None = None,
        screen: bool = True,
        tally: Tally | None = None,
    ) -> Iterator[TimeLapse]:
        """Time-lapses with frames in 0..1. The nth depends on the seed, and never on `count`."""
        steering, tally = steering or Steering(), tally or Tally()
        frames = self.frames_for(frames, steering)
        require_range("--count", count, 1, MAX_COUNT)
        require_range("--seed", seed, 0, MAX_SEED)
        # Always whole batches: another shape could round differently.
        batch = self.sampler.batch_size(self.runtime, frames, self.size)

        running: deque[Future[list[tuple[Specimen, Array, int]]]] = deque()
        made = drawn = 0
        with batch_workers(self.runtime) as (pool, workers):
            while made < count:
                while len(running) < 2 * workers and drawn < count:
                    numbers, drawn = range(drawn, drawn + batch), drawn + batch
                    running.append(
                        pool.submit(self._batch, seed, numbers, frames, steering, screen)
                    )
                for specimen, clip, replaced in running.popleft().result()[: count - made]:
                    made, tally.replaced = made + 1, tally.replaced + replaced
                    name, grades = f"synthetic{made:05d}", specimen.grades
                    yield TimeLapse(name, clip, specimen.times, specimen.stages, name, grades)

    def _batch(
        self, seed: int, numbers: range, frames: int, steering: Steering, screen: bool
    ) -> list[tuple[Specimen, Array, int]]:
        """Each specimen with its clip, and how many near-copies it took the place of."""
        specimens = draw(self.sampler, seed, numbers, frames, steering)
        replaced = [0] * len(numbers)
        for attempt in range(1, _PATIENCE):
            clips = render(self.sampler, self.runtime, specimens)
            copied = self.copies.is_copy(query_of(clips) * 255) if screen else torch.zeros(0)
            if not copied.any():
                return list(zip(specimens, clips.numpy(), replaced, strict=True))
            for index in np.flatnonzero(copied).tolist():
                rng = np.random.default_rng([seed, numbers[index], attempt])
                other = self.sampler.draw(rng, frames, steering)
                if attempt % _TRIES_ON_ONE_COURSE:
                    other = self.sampler.on_course_of(specimens[index], other)
                specimens[index], replaced[index] = other, attempt
        raise MorphogenError(
            f"{self.folder} keeps making near-copies of its training sequences. "
            "Train on more sequences, or accept them with --keep-copies."
        )

    def origin(self, seed: int, steering: Steering, tally: Tally) -> dict[str, Any]:
        """Where generated data came from. Its fingerprints show which real sequences were seen."""
        return {
            "recipe": self.recipe,
            "size": self.size,
            "seed": seed,
            "steering": {name: str(value) for name, value in steering.asked().items()},
            "stage_names": self.manifest["stage_names"],
            "stages_are_spans_of_time": not self.manifest["labelled"],
            "copies_replaced": tally.replaced,
            "trained_on": self.manifest["trained_on"],
        }
