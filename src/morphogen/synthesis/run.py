"""A trained run, loaded for generating."""

import json
import logging
from collections import deque
from collections.abc import Generator, Sequence
from concurrent import futures as threads
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from morphogen.data.timelapse import Array, TimeLapse
from morphogen.errors import MorphogenError, require, require_range
from morphogen.notebook import Displayed
from morphogen.storage import PathLike
from morphogen.synthesis.copy_check import CopyCheck, query_of
from morphogen.synthesis.fast.futures import Continuer
from morphogen.synthesis.fast.sampler import FastSampler
from morphogen.synthesis.manifest import RUN as RUN
from morphogen.synthesis.manifest import RunManifest
from morphogen.synthesis.recipe import Future, Sampler, Specimen, recipe_type
from morphogen.synthesis.settings import MAX_GENERATED_FRAMES, MAX_SEED, Steering, option
from morphogen.training.checkpoint import (
    WEIGHTS,
    load_tensors,
    load_weights,
    prefixed,
    save_tensors,
    under,
)
from morphogen.training.device import Runtime, batch_workers, choose_runtime

MAX_COUNT = 1_000_000
_TRIES_ON_ONE_COURSE = 10  # Rare courses look most alike: dropping them at once would thin them.
_PATIENCE = 300  # Copies in a row, after which the run is taken to make nothing else.
_SPAN_MARGIN = 0.1  # Of the training data's span. So near to it, its ends still say much.
_REMEDY = "Repeat the run's train command, which makes it again from the checkpoint."
log = logging.getLogger(__name__)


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


@dataclass(frozen=True)
class _Request:
    count: int
    frames: int
    seed: int
    steering: Steering
    screen: bool


class _Made(NamedTuple):
    number: int
    specimen: Specimen
    clip: Array
    replaced: int  # How many near-copies it took the place of.


class Run(Displayed):
    """A trained generator. Load it once, and generate many times.

    Raises:
        MorphogenError: The folder is no run, has no weights yet, or is damaged.
    """

    def __init__(self, folder: PathLike, device: str = "auto") -> None:
        self.folder = Path(folder)
        self.manifest = RunManifest.read(self.folder)
        self.runtime = choose_runtime(device)
        self.recipe = self.manifest.settings.recipe
        self.size = self.manifest.settings.size
        self.pixels = self.manifest.pixels
        path = self.folder / WEIGHTS
        tensors, config = load_tensors(path, _REMEDY)
        try:
            self.sampler = recipe_type(self.recipe).sampler_for(self.manifest, json.loads(config))
            self.copies = CopyCheck.from_tensors(under("copies", tensors))
        except (KeyError, ValueError) as error:  # Version 1 has no checksum to tell.
            raise MorphogenError(f"{path} holds no {self.recipe} generator. {_REMEDY}") from error
        load_weights(self.sampler, under("sampler", tensors), path)
        self.runtime.place(self.sampler).eval().requires_grad_(False)

    def frames_for(self, frames: int | None, steering: Steering) -> int:
        asked = steering.asked()
        require(
            self.sampler.steerable or not asked,
            f"The {self.recipe} recipe cannot be steered, so {option(next(iter(asked), ''))} has "
            "no effect on it. Train with --recipe fast.",
        )
        require(
            self.manifest.timed or not steering.hours,
            "This run's data had no times in hours. Train with --interval to use --hours.",
        )
        lengths = {len(steering.timeline), len(steering.hours), frames or 0} - {0}
        require(
            len(lengths) < 2, "--frames, --timeline and --hours must agree on the number of frames."
        )
        require_range("--frames", frames, 1, MAX_GENERATED_FRAMES)
        frames = lengths.pop() if lengths else self.manifest.frames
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
    ) -> Generator[TimeLapse, None, None]:
        """Time-lapses with frames in 0..1. The nth depends on the seed, and never on `count`."""
        steering = steering or Steering()
        tally = tally or Tally()
        frames = self.frames_for(frames, steering)
        require_range("--count", count, 1, MAX_COUNT)
        require_range("--seed", seed, 0, MAX_SEED)
        self.warn_of_unseen_hours(steering.hours)
        request = _Request(count, frames, seed, steering, screen)
        # Always whole batches: another shape could round differently.
        batch = self.sampler.batch_size(self.runtime, frames, self.size)
        waiting = (range(first, first + batch) for first in range(0, count, batch))
        running: deque[threads.Future[list[_Made]]] = deque()
        with batch_workers(self.runtime) as (pool, workers):
            while True:
                for numbers in islice(waiting, 2 * workers - len(running)):
                    running.append(pool.submit(self._batch, request, numbers))
                if not running:
                    return
                for number, specimen, clip, replaced in running.popleft().result():
                    tally.replaced += replaced
                    name = f"synthetic{number + 1:05d}"
                    yield TimeLapse(
                        name, clip, specimen.times, specimen.stages, name, specimen.grades
                    )

    @property
    def can_forecast(self) -> bool:
        return isinstance(self.sampler, FastSampler)

    @property
    def _forecaster(self) -> FastSampler:
        if not isinstance(self.sampler, FastSampler):
            raise MorphogenError(f"{self.folder} cannot continue real specimens. Train a new run.")
        return self.sampler

    @property
    def span(self) -> tuple[float, float]:
        """The first and the last time that it was trained on."""
        return self._forecaster.clock.span

    @property
    def usual_end(self) -> float:
        """The median time at which the training sequences end."""
        courses = self._forecaster.courses
        return float(np.median(courses.starts + courses.durations))

    @property
    def usual_step(self) -> float:
        """The median time between their frames."""
        courses = self._forecaster.courses
        return float(np.median(courses.durations * courses.steps))

    def futures(self, sequence: TimeLapse, times: Array, samples: int, seed: int) -> list[Future]:
        """Ways in which a real specimen may go on. `morphogen.forecast` does this for DATA.

        Args:
            sequence: Its frames, as uint8 in the run's size and intensity scale. Stage labels
                are used if it has any.
            times: Rising, and after its first frame. Those inside the recording are filled in
                from both sides.
            samples: How many futures.
            seed: The same seed gives the same futures.

        Raises:
            MorphogenError: The run cannot forecast, or the times are not as described.
        """
        times = np.asarray(times, float)
        require(
            len(times) and (np.diff(times, prepend=sequence.times[0]) > 0).all(),
            f"The times to forecast must rise, and lie after the first frame of {sequence.name}.",
        )
        return self._continuer.futures(sequence, times, samples, seed)

    @cached_property
    def _continuer(self) -> Continuer:
        return Continuer(self._forecaster, self.runtime)

    def warn_of_unseen_hours(self, hours: Sequence[float]) -> None:
        """Say so if `hours` reach well outside the times that the run was trained on."""
        span = self.manifest.time_span or self.sampler.config.get("span")
        if not span:
            return
        first, last = span
        margin = _SPAN_MARGIN * (last - first)
        outside = [hour for hour in hours if not first - margin <= hour <= last + margin]
        if outside:
            log.warning(
                "The run learnt hours %g to %g, and --hours has %d well outside them, such as %g. "
                "Those frames are no evidence of how specimens look then.",
                first,
                last,
                len(outside),
                outside[-1],
            )

    def _batch(self, request: _Request, numbers: range) -> list[_Made]:
        """Those of the numbered sequences that were asked for."""
        specimens = draw(self.sampler, request.seed, numbers, request.frames, request.steering)
        clips = render(self.sampler, self.runtime, specimens)
        copied = self._are_copies(clips) if request.screen else [False] * len(numbers)
        made = []
        for number, specimen, clip, is_copy in zip(numbers, specimens, clips, copied, strict=True):
            if number >= request.count:
                break
            if is_copy:
                made.append(self._replacement(request, number, specimen))
            else:
                made.append(_Made(number, specimen, clip.numpy(), 0))
        return made

    def _are_copies(self, clips: Tensor) -> list[bool]:
        return self.copies.is_copy(query_of(clips) * 255).tolist()

    def _replacement(self, request: _Request, number: int, specimen: Specimen) -> _Made:
        """Another specimen for a near-copy. It is rendered alone, so no other affects it."""
        for attempt in range(1, _PATIENCE):
            rng = np.random.default_rng([request.seed, number, attempt])
            other = self.sampler.draw(rng, request.frames, request.steering)
            keeps_course = attempt % _TRIES_ON_ONE_COURSE != 0
            specimen = self.sampler.on_course_of(specimen, other) if keeps_course else other
            clips = render(self.sampler, self.runtime, [specimen])
            if not self._are_copies(clips)[0]:
                return _Made(number, specimen, clips[0].numpy(), attempt)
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
            "stage_names": self.manifest.stage_names,
            "stages_are_spans_of_time": not self.manifest.labelled,
            "copies_replaced": tally.replaced,
            "trained_on": self.manifest.trained_on,
        }
