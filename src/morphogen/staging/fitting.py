"""Train a stage model: fine-tune the classifier on frames, then learn the context."""

import time
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.data.timelapse import UNLABELLED, Dataset, evenly
from morphogen.staging.model import StageModel, usual_stays
from morphogen.staging.probe import features_of, fit_head
from morphogen.training.budget import Budget
from morphogen.training.device import Runtime
from morphogen.training.frames import ORIENTATIONS, FrameSource, draw_offsets, oriented, shifted
from morphogen.training.job import Batch, Loss, Moment
from morphogen.training.loop import fit
from morphogen.training.optimizers import adam

_BATCH = 32
# Generated frames show their stage more clearly than real ones, so they need more.
_LOGIT_NOISE, _SYNTHETIC_LOGIT_NOISE = 0.5, 1.5
_PROBE_FRAMES, _CONTEXT_FRAMES = 1000, 10_000


class FineTuning:
    """Each batch is shared equally among the datasets, so that extra data cannot drown the real."""

    averages: nn.ModuleDict

    def __init__(self, model: StageModel, datasets: Sequence[Dataset], symmetry: str) -> None:
        self.classifier, self.size = model.classifier.requires_grad_(True), model.size
        self.orientations = ORIENTATIONS[symmetry]
        self.sources = [FrameSource(dataset, model.runtime) for dataset in datasets]
        labels = [np.concatenate(dataset.labels) for dataset in datasets]
        self.examples = [
            (dataset.rows[own != UNLABELLED], own[own != UNLABELLED])
            for dataset, own in zip(datasets, labels, strict=True)
        ]
        self.networks = nn.ModuleDict({"classifier": self.classifier})
        self.optimizers = {
            "classifier": [
                adam(self.classifier.trunk.parameters(), model.runtime, 3e-4),
                adam(self.classifier.head.parameters(), model.runtime, 2e-3, decay=0.1),
            ]
        }
        self.averaged = {"classifier": 0.995}

    def draw(self, rng: np.random.Generator, moment: Moment) -> Batch:
        arrays, labels = {}, []
        for index, (rows, own) in enumerate(self.examples):
            chosen = rng.integers(len(rows), size=_BATCH // len(self.examples))
            arrays[f"frames{index}"] = self.sources[index].request(rows[chosen])
            labels.append(own[chosen])
        arrays["labels"] = np.concatenate(labels)
        count = len(arrays["labels"])
        arrays["turns"] = rng.integers(self.orientations, size=count)
        arrays["offsets"] = draw_offsets(rng, count, self.size)
        return Batch(arrays)

    def losses(self, batch: dict[str, Tensor], variant: Hashable) -> Iterator[Loss]:
        parts = [source.images(batch[f"frames{i}"]) for i, source in enumerate(self.sources)]
        images = shifted(oriented(torch.cat(parts), batch["turns"]), batch["offsets"])
        logits = self.classifier(images)
        yield Loss("classifier", F.cross_entropy(logits, batch["labels"], label_smoothing=0.02))

    def rate(self, moment: Moment) -> float:
        return min((moment.step + 1) / 30, 1 - moment.progress)


def fit_stage_model(
    datasets: Sequence[Dataset],
    runtime: Runtime,
    budget: Budget,
    symmetry: str = "mirror",
    seed: int = 0,
    folder: Path | None = None,
    frames_to_score: int = 0,
) -> StageModel:
    """All datasets have the first one's stage names. Time is kept for `frames_to_score`."""
    first = datasets[0]
    description = {
        "stage_names": first.stage_names,
        "size": first.size,
        "pixels": asdict(first.pixels),
        "longest_hours": max(float(s.times[-1]) for s in first) if first.timed else None,
        **usual_stays(first),
    }
    torch.manual_seed(seed)
    model = StageModel(description, runtime, pretrained=True)
    job = FineTuning(model, datasets, symmetry)
    rows, labels = job.examples[0]
    chosen, began = evenly(len(rows), min(len(rows), _PROBE_FRAMES)), time.monotonic()
    features = features_of(model.classifier.features, first, rows[chosen], runtime)
    seconds_per_frame = (time.monotonic() - began) / len(chosen)
    # A head that already fits keeps the first gradients from wrecking the pretrained features.
    fit_head(model.classifier.head, features, runtime.tensor(labels[chosen]), seed, steps=150)
    model.classifier.requires_grad_(True)
    samples = [_context_sample(dataset, _CONTEXT_FRAMES // len(datasets)) for dataset in datasets]
    closing = 3 + seconds_per_frame * (frames_to_score + sum(s.lengths.sum() for s in samples))
    averages, _ = fit(job, runtime, budget, seed, folder, title="Staging", closing_seconds=closing)
    model.classifier.load_state_dict(averages["classifier"].state_dict())
    _fit_context(model, samples, seed)
    return model.requires_grad_(False)


def _context_sample(dataset: Dataset, frames: int) -> Dataset:
    labelled = np.flatnonzero([(labels != UNLABELLED).any() for labels in dataset.labels])
    count = max(8, int(frames / dataset.lengths[labelled].mean()))
    return dataset.subset(labelled[evenly(len(labelled), min(len(labelled), count))])


def _fit_context(model: StageModel, datasets: Sequence[Dataset], seed: int) -> None:
    """On each sequence with and without its times, since later data may have none."""
    rng, features, labels = np.random.default_rng(seed), [], []
    for dataset in datasets:
        noise = _SYNTHETIC_LOGIT_NOISE if dataset.synthetic else _LOGIT_NOISE
        for sequence, logits, own in zip(
            dataset, model.frame_logits(dataset), dataset.labels, strict=True
        ):
            times = sequence.times if dataset.timed else None
            for clock in (times, times, times, None):
                # The classifier has seen these frames; noise makes it as unsure as on new ones.
                noisy = logits + rng.normal(0, noise, logits.shape)
                features.append(model.context_of(noisy, clock)[own != UNLABELLED])
                labels.append(own[own != UNLABELLED])
    inputs, wanted = (model.runtime.tensor(np.concatenate(part)) for part in (features, labels))
    torch.manual_seed(seed)
    fit_head(model.context, inputs, wanted, seed, steps=2000, noise=0.05)
