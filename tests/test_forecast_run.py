"""`forecast` on trained runs. test_forecast.py has its logic, on a stand-in."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from quick_judge import use_quick_judge

import morphogen
from morphogen.data.writing import write_sequences

pytestmark = pytest.mark.usefixtures("windows")


def saved(folder, sequences):
    folder.mkdir()
    pixels = morphogen.load(sequences).pixels
    origin = {"stage_names": morphogen.load(sequences).stage_names}
    write_sequences(folder, sequences, "png", pixels, True, lambda: origin)
    return folder


@pytest.fixture
def today(tmp_path):
    embryos = morphogen.simulate(2, 8, seed=5)
    begun = [
        replace(e, frames=e.frames[:3], times=e.times[:3], stages=e.stages[:3]) for e in embryos
    ]
    return saved(tmp_path / "today", begun)


def test_the_command_continues_to_the_usual_end(cli, run, today, tmp_path):
    status, output, _ = cli("forecast", run, today, "--out", tmp_path / "out", "--samples", 2)
    assert status == 0
    assert "forecast.html" in output
    real = morphogen.load(today)
    futures = morphogen.load(tmp_path / "out")
    assert [s.conditions["source"] for s in futures] == [s.name for s in real for _ in range(2)]
    assert futures[0].times == pytest.approx(np.linspace(0, 130, 8), abs=0.01)
    assert (futures[0].frames[:3] == real[0].frames).all()
    assert (np.diff(futures.labels[0]) >= 0).all()
    assert "blastocyst" in (tmp_path / "out/likely-onsets.csv").read_text(encoding="utf-8")


def test_the_documented_example_runs(run, today, tmp_path, monkeypatch):
    use_quick_judge(monkeypatch)
    monkeypatch.chdir(tmp_path)
    saved(tmp_path / "kept-out", morphogen.simulate(4, 8, seed=6))
    page = (Path(__file__).parents[1] / "docs/forecasting.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", page, re.S)
    names = {"run": run}
    exec(example.replace('"run"', "run"), names)
    assert names["frames"].shape == (2, 8, 5, 64, 64, 1)
    assert names["skill"].sequences == 4


def test_its_training_data_cannot_check_a_run(cli, run, embryos, tmp_path):
    status, _, errors = cli("forecast", run, embryos, "--out", tmp_path / "out", "--check")
    assert status == 1
    assert "kept out of training" in errors


def test_runs_that_cannot_forecast_say_what_to_do(released, today):
    with pytest.raises(morphogen.MorphogenError, match=r"earlier Morphogen.*Train a new run"):
        morphogen.forecast(released.run, today)
    other = morphogen.Run(released.run)
    other.recipe = "tganv2"
    with pytest.raises(morphogen.MorphogenError, match=r"tganv2 recipe.*default recipe"):
        morphogen.forecast(other, today)
