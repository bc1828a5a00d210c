"""What a notebook shows of datasets, runs and results."""

import json
import pickle
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from discs import HOURS, Oracle, discs
from quick_judge import use_quick_judge

import morphogen
from morphogen import MorphogenError, load, simulate

HOSTILE = "<img src=x onerror=alert(1)>"


def check(result, *tables, picture=True):
    """A short repr, a page with a picture, and the tables."""
    assert len(repr(result)) < 300
    html = result._repr_html_()
    assert ('src="data:image/' in html) == picture
    assert len(html) < 1_000_000
    assert HOSTILE not in html
    return [result.to_pandas(table) for table in tables]


def test_datasets_and_sequences():
    embryos = simulate(60, 14, 16)
    embryos[0] = replace(embryos[0], name=HOSTILE, conditions={"frames": "many"})
    dataset = load(embryos, 16)
    sequences, frames = check(dataset, None, "frames")
    assert "60 sequences, 840 frames at 16 px" in repr(dataset)
    assert sequences["sequence"].tolist() == [one.name for one in dataset]
    assert sequences["frames"].eq(14).all()
    assert sequences["frames (yours)"].dropna().tolist() == ["many"]
    assert frames["hours"].tolist() == list(range(0, 131, 10)) * 60
    assert dataset["simulated007"] is next(one for one in dataset if one.name == "simulated007")
    assert check(dataset[HOSTILE], None)[0]["stage"].tolist() == embryos[0].stages
    assert len(repr(embryos[:5])) < 500
    with pytest.raises(KeyError, match="No sequence is called nobody"):
        dataset["nobody"]
    with pytest.raises(MorphogenError, match="sequences, frames"):
        dataset.to_pandas("rows")


def test_showing_a_dataset_needs_no_pytorch():
    code = "import morphogen as m, sys; m.load(m.simulate(2, 2, 16))._repr_html_(); "
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules"], check=True)


def test_runs(run):
    check(morphogen.Run(run), "curves")
    assert "fast at 64 px, 6 steps" in repr(morphogen.Run(run))


def test_stages_and_their_scores(embryos, tmp_path):
    dataset = load(embryos, 32).subset(range(6))
    scores = morphogen.stage.train(dataset, tmp_path / "model", steps=1, size=32)
    table = check(scores, None, picture=False)[0].set_index("score")
    assert table.loc["accuracy", "value"] == scores["accuracy"]
    assert json.loads(json.dumps(scores)) == json.loads(
        (tmp_path / "model/scores.json").read_text()
    )
    model = morphogen.stage.StageModel.load(tmp_path / "model")
    check(model, picture=False)
    staged = morphogen.stage.predict(model, dataset)
    onsets, frames = check(staged, "onsets", "frames")
    assert staged["simulated003"] is staged[2]
    assert frames["stage"].tolist() == [name for one in staged for name in one.names]
    assert len(onsets) == 6 * len(model.stage_names)
    assert len(check(staged[0], None)[0]) == len(model.stage_names)
    assert len(pickle.loads(pickle.dumps(staged[:2]))) == 2
    assert check(staged[:0], None, picture=False)[0].empty


def test_grades(embryos, tmp_path):
    dataset = load(embryos, 32).subset(range(15))
    check(morphogen.grade.train(dataset, tmp_path / "model", size=32), None, picture=False)
    graded = morphogen.grade.predict(tmp_path / "model", dataset.subset(range(3)))
    table = check(graded, None)[0]
    assert table["grade"].tolist() == [one.grades["grade"] for one in graded]
    assert table["p_A"][1] == graded["simulated002"].probabilities["grade"]["A"]
    check(graded[0], None)


def test_tempo():
    result = morphogen.tempo(load(simulate(18, 12, 32), 32), by="grade", reference="B")
    conditions, specimens, ages, _ = check(result, None, "specimens", "ages", "onsets")
    assert conditions["tempo"].tolist() == [one.tempo.value for one in result.conditions.values()]
    assert {"tempo_low", "tempo_high"} <= set(conditions)
    assert (len(specimens), len(ages)) == (18, 18 * 12)
    check(result.specimens[0], None, picture=False)


def test_the_documented_example(embryos, tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs/notebooks.md").read_text("utf-8")
    (tmp_path / "photos").symlink_to(embryos)
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
    assert Path("figure.pdf").is_file()


def test_forecasts(monkeypatch):
    result = morphogen.forecast(Oracle(), discs(3, hours=HOURS[:4]), samples=2)
    onsets, frames = check(result, None, "frames")
    assert onsets["stage"].tolist() == [onset.stage for onset in result.onsets]
    assert len(frames) == result.array()[..., 0, 0, 0].size
    check(result.specimens[0], "onsets")
    use_quick_judge(monkeypatch)
    checked = morphogen.forecast(Oracle(), discs(10), samples=2, check=True)
    skill, verdict = check(checked, "skill", "verdict", picture=False)
    assert set(skill["measure"]) == checked.skill.scores.keys()
    assert len(verdict) == len(checked.verdict)


def test_crops(tmp_path):
    field = morphogen.simulate_field(count=3, frames=3, size=160, diameter=30, clutter=False)
    cropped = morphogen.crop([field.recording], tmp_path / "crops", diameter=30)
    sequences, places, _ = check(cropped, None, "places", "events")
    assert sequences["sequence"].tolist() == [crop.name for crop in cropped.crops]
    assert len(places) == sequences["frames"].sum()


def test_evaluations(monkeypatch):
    use_quick_judge(monkeypatch)
    metrics = morphogen.evaluate(simulate(8, 8, 32, seed=1), simulate(12, 8, 32), size=32, frames=3)
    measures, sequences, _ = check(metrics, None, "sequences", "verdict", picture=False)
    assert measures["measure"].tolist() == list(metrics["measures"])
    assert sequences["sequence"].tolist() == [row["sequence"] for row in metrics["sequences"]]
