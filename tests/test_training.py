import json
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from files import save
from safetensors.torch import load_file
from torch import nn

import morphogen
from morphogen import MorphogenError, weights
from morphogen.training.budget import Budget
from morphogen.training.checkpoint import save_tensors, saved_state
from morphogen.training.device import choose_runtime
from morphogen.training.frames import sparse_positions
from morphogen.training.job import Batch, Loss
from morphogen.training.loop import fit
from morphogen.training.stepper import Stepper

pytestmark = pytest.mark.usefixtures("windows")


class Line:
    """Fits a weight to 3, with a spoiled loss or gradient on the given steps."""

    def __init__(self, spoil=lambda step, loss, weight: loss):
        self.networks = nn.ModuleDict({"line": nn.Linear(1, 1, bias=False)})
        self.weight, self.spoil = nn.init.zeros_(self.networks["line"].weight), spoil
        self.optimizers = {"line": [torch.optim.SGD([self.weight], 0.1)]}
        self.averaged = {"line": 0.5}

    def draw(self, rng, moment):
        return Batch({}, moment.step)

    def losses(self, batch, step):
        yield Loss("line", self.spoil(step, (self.weight - 3).square().sum(), self.weight))

    def rate(self, moment):
        return 1


def fit_line(job, steps=60, minutes=0, **options):
    return fit(job, choose_runtime("cpu"), Budget(minutes, steps, time.monotonic()), 0, **options)


@pytest.mark.parametrize(
    "bad", [lambda loss, w: loss + torch.inf, lambda loss, w: loss + (w - w.detach()).sqrt().sum()]
)
def test_a_non_finite_loss_or_gradient_never_reaches_the_weights(bad):
    averages, state = fit_line(Line(lambda step, loss, w: bad(loss, w) if step in (0, 9) else loss))
    assert state.skipped_updates == 2
    assert averages["line"].weight.item() == pytest.approx(3, abs=1e-3)


def test_divergence_stops_and_keeps_the_checkpoint(tmp_path):
    fit_line(Line(), 5, folder=tmp_path)
    with pytest.raises(MorphogenError, match="diverged"):
        fit_line(Line(lambda step, loss, w: loss * torch.nan), folder=tmp_path)
    with pytest.raises(MorphogenError, match="not finite"):
        save_tensors(tmp_path / "checkpoint.safetensors", {"weight": torch.tensor(torch.nan)})
    assert saved_state(tmp_path).step == 5


class NearThree:
    def may_be_best(self, moment):
        return True

    def score(self, averages):
        return 1 + abs(averages["line"].weight.item() - 3)


def astray(steps):
    return Line(lambda step, loss, w: (w - 9).square().sum() if step in steps else loss)


def test_a_run_that_degrades_late_ends_on_its_best_weights():
    averages, _ = fit_line(astray(range(380, 400)), 400, review=NearThree())
    assert averages["line"].weight.item() == pytest.approx(3, abs=0.01)


def test_a_run_that_degrades_goes_back_and_uses_its_remaining_time(caplog):
    """Past 6 lies a trap that it cannot leave by itself. From step 300, the aim moves to 3.05."""

    def spoil(step, loss, w):
        aim = 9 if step in range(160, 170) or w > 6 else 3.05 if step >= 300 else 3
        return (w - aim).square().sum()

    averages, state = fit_line(Line(spoil), 400, review=NearThree())
    assert (state.step, state.setbacks) == (400, 1)
    assert averages["line"].weight.item() == pytest.approx(3.05, abs=0.001)
    assert "from step 150" in caplog.text


def test_one_bad_review_is_no_setback():
    assert fit_line(astray(range(190, 201)), 400, review=NearThree())[1].setbacks == 0


def test_an_unfinished_run_exports_its_best_weights_and_keeps_them_on_resuming(tmp_path):
    def spoil(step, loss, w):
        if step == 190:
            signal.raise_signal(signal.SIGTERM)  # From Slurm,
            signal.raise_signal(signal.SIGTERM)  # and from torchrun.
        return (w - 9).square().sum() if step > 160 else loss

    exported = []
    options = {
        "folder": tmp_path,
        "review": NearThree(),
        "export": lambda averages, _: exported.append(averages["line"].weight.item()),
    }
    job = Line(spoil)
    with pytest.raises(KeyboardInterrupt):
        fit_line(job, 400, **options)
    assert saved_state(tmp_path).step == 191
    assert job.weight.item() > 8
    fit_line(Line(spoil), 400, **options)
    assert exported == pytest.approx([3, 3], abs=0.01)


def test_a_capped_gradient_is_at_most_its_share():
    job = Line()
    job.losses = lambda *_: iter(
        [Loss("line", -job.weight.sum(), {}, -1000 * job.weight.sum(), 0.3)]
    )
    Stepper(job, choose_runtime("cpu"), 0)._run({}, None)
    assert job.weight.item() == pytest.approx(0.13)


def test_minutes_count_the_whole_command():
    budget = Budget(1, None, time.monotonic() - 59.5)
    _, state = fit(Line(), choose_runtime("cpu"), budget, 0)
    assert state.step > 0
    assert state.training_seconds < 30 < 59.9 < state.seconds
    assert budget.is_spent(state)
    assert not Budget(2, None, 0).is_spent(state)


@pytest.mark.parametrize("count", [3, 63, 64, 65, 200])
def test_sparse_positions_differ_and_lie_within_their_sequence(count):
    lengths = np.array([count, count + 1, 500])
    positions = sparse_positions(np.random.default_rng(0), lengths, count)
    assert positions.shape == (3, count)
    assert (np.diff(positions) > 0).all()
    assert (positions[:, 0] >= 0).all()
    assert (positions[:, -1] < lengths).all()


def same_weights(a, b):
    ours, theirs = (load_file(folder / "model.safetensors") for folder in (a, b))
    return ours.keys() == theirs.keys() and all(torch.equal(ours[n], theirs[n]) for n in ours)


@pytest.mark.parametrize("recipe", ["fast", "tdgan", "mevgan"])
def test_an_interrupted_run_ends_on_the_same_weights(embryos, tmp_path, monkeypatch, recipe):
    options = {"recipe": recipe, "steps": 3 if recipe == "tdgan" else 8, "batch": 2, "seed": 3}
    morphogen.train(embryos, tmp_path / "whole", **options)
    step = Stepper.step

    def interrupted(self, moment):
        if moment.step == 1:
            signal.raise_signal(signal.SIGINT)
        return step(self, moment)

    monkeypatch.setattr(Stepper, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        morphogen.train(embryos, tmp_path / "parts", **options)
    assert saved_state(tmp_path / "parts").step == 2
    morphogen.train(embryos, tmp_path / "parts", **options)
    assert same_weights(tmp_path / "whole", tmp_path / "parts")
    clips = morphogen.generate(tmp_path / "parts", count=2, frames=5, keep_copies=True).array()
    assert clips.shape == (2, 5, 64, 64, 1)


KILLED = """
import os, signal, sys
from morphogen.cli import main
from morphogen.training import loop, stepper
loop.CHECKPOINT_SECONDS, step = 0, stepper.Stepper.step
def dying(self, moment):
    if moment.step == 2 and os.environ.get("RANK", "1") == "1":
        os.kill(os.getpid(), signal.SIGKILL)
    return step(self, moment)
stepper.Stepper.step = dying
main()
"""


def test_a_killed_run_ends_on_the_same_weights(embryos, run, tmp_path, cli):
    arguments = ["train", str(embryos), "--out", str(tmp_path), "--steps", "6", "--batch", "2"]
    assert subprocess.run([sys.executable, "-c", KILLED, *arguments]).returncode == -signal.SIGKILL
    assert "Resuming at step 2" in cli(*arguments)[1]
    assert same_weights(run, tmp_path)


def torchrun(script, *arguments):
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    local = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [sys.executable, *launch, *local, script, *arguments]
    return subprocess.run(list(map(str, command)), timeout=400).returncode


REPORTING = """
import os, sys
from safetensors.torch import save_file
from morphogen.cli import main
from morphogen.training import stepper
step = stepper.Stepper.step
def reporting(self, moment):
    logged = step(self, moment)
    state = {n: p.detach().contiguous() for n, p in self.job.networks.named_parameters()}
    save_file(state, sys.argv[0] + os.environ["RANK"])
    return logged
stepper.Stepper.step = reporting
main()
"""


def test_two_processes_agree_and_a_killed_worker_loses_no_checkpoint(embryos, tmp_path):
    (tmp_path / "killed.py").write_text(KILLED)
    (tmp_path / "reporting.py").write_text(REPORTING)
    arguments = ["train", embryos, "--out", tmp_path / "run", "--batch", 2, "--device", "cpu"]
    assert torchrun(tmp_path / "killed.py", *arguments, "--steps", 4) != 0
    assert saved_state(tmp_path / "run").step == 2
    assert torchrun(tmp_path / "reporting.py", *arguments, "--steps", 4) == 0
    first, second = (load_file(tmp_path / f"reporting.py{rank}") for rank in (0, 1))
    assert all(torch.equal(first[name], second[name]) for name in first)
    morphogen.train(embryos, tmp_path / "run", steps=5)
    assert saved_state(tmp_path / "run").step == 5


def test_changes_are_refused_by_name(embryos, run, tmp_path):
    with pytest.raises(MorphogenError, match="--symmetry none, not all"):
        morphogen.train(embryos, run, symmetry="all")
    data = shutil.copytree(embryos, tmp_path / "moved")
    assert morphogen.train(data, run, steps=6) == run
    save(data / "simulated001/00.png", 0)
    with pytest.raises(MorphogenError, match="its frames changed"):
        morphogen.train(data, run)
    with pytest.raises(MorphogenError, match="not overwritten"):
        morphogen.train(embryos, data)


def test_a_run_holds_no_names_pictures_or_pickles(run):
    files = {path.name for path in run.iterdir()}
    assert files == {
        "checkpoint.safetensors",
        "model.safetensors",
        "morphogen.json",
        "preview.png",
        "logs",
    }
    for path in (path for path in run.rglob("*") if path.is_file()):
        assert not any(word in path.read_bytes() for word in (b"patient0", b"simulated0"))
    assert json.loads((run / "morphogen.json").read_text())["format_version"] == 2


@pytest.mark.parametrize(("size", "channels"), [(128, 2), (256, 3)])
def test_other_sizes_and_unlabelled_sequences_of_any_length(tmp_path, size, channels, caplog):
    rng = np.random.default_rng(0)
    clips = [rng.integers(255, size=(n, 32, 32, channels), dtype=np.uint8) for n in (1, 3, 4, 9)]
    with caplog.at_level("INFO"):
        morphogen.train(clips, tmp_path, steps=1, batch=2, size=size, stages=3)
    assert "too short to train on (1): sequence1" in caplog.text
    made = morphogen.generate(tmp_path, count=1, keep_copies=True)
    assert made.array().shape == (1, 4, size, size, channels)


def test_a_progan_is_reused_for_a_new_plugin(embryos, tmp_path):
    first = morphogen.train(embryos, tmp_path / "a", recipe="mevgan", steps=8, batch=2)
    second = morphogen.train(
        embryos,
        tmp_path / "b",
        recipe="mevgan",
        steps=2,
        progan=first,
        clips="short",
        frames=4,
        td_weight=1,
    )
    old, new = (morphogen.Run(folder).sampler for folder in (first, second))
    assert all(map(torch.equal, old.generator.parameters(), new.generator.parameters()))
    assert len(morphogen.generate(second, count=1, keep_copies=True)[0]) == 4
    with pytest.raises(MorphogenError, match="mevgan recipe cannot be steered"):
        morphogen.generate(second, pace=2)


def test_float32_without_bfloat16_hardware(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    assert choose_runtime("cpu").dtype == torch.float32


def test_weights_come_from_a_folder_or_the_message_says_where_to_put_them(tmp_path, monkeypatch):
    file = weights.fetch(f"timm/{weights.RESNET}", "model.safetensors", "none")
    monkeypatch.setenv("MORPHOGEN_WEIGHTS", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda *_: (tmp_path / "offline").read_bytes()
    )
    with pytest.raises(
        MorphogenError, match=f"model.safetensors.*{tmp_path}/resnet18.a1_in1k.safetensors"
    ):
        weights.network(weights.RESNET)
    shutil.copy(file, tmp_path / "resnet18.a1_in1k.safetensors")
    assert torch.equal(
        weights.network(weights.RESNET).conv1.weight, load_file(file)["conv1.weight"]
    )


def test_fast_uses_the_temporal_loss_only_with_labels(embryos, run, tmp_path):
    spans = morphogen.train(embryos, tmp_path, stages=3, steps=1, batch=2)
    assert [morphogen.Run(r).manifest.settings.td_weight for r in (run, spans)] == [1, 0]


def test_labels_on_sequences_too_short_to_train_on_do_not_count(tmp_path):
    labelled, *others = morphogen.simulate(5, 6)
    short = replace(
        labelled, frames=labelled.frames[:2], times=labelled.times[:2], stages=["1", "2"]
    )
    data = [short, *(replace(sequence, stages=()) for sequence in others)]
    manifest = morphogen.Run(morphogen.train(data, tmp_path, steps=1, batch=2)).manifest
    assert (manifest.labelled, manifest.settings.td_weight) == (False, 0)
