"""Stage models on avocado, mouse embryos and simulated embryos, each figure beside its target."""

import logging
from dataclasses import replace

import numpy as np
from common import measured, parser, seconds, show

import morphogen
from morphogen.data.splits import fold_numbers
from morphogen.scoring import calibration_error
from morphogen.staging.cohorts import cohorts_of
from morphogen.staging.features import FeatureCache, Features
from morphogen.staging.nuisance import measure_nuisance
from morphogen.staging.quick import quick_fit

SIZE = 96
FOREIGN = ("yeast", "zebrafish", "bacteria", "spots")


def avocados(options):
    dataset = morphogen.load(options.data / "avocado", SIZE)
    return dataset, np.array([sequence.conditions["storage"] for sequence in dataset])


def chosen(dataset, marks):
    return dataset.subset(np.flatnonzero(marks))


def trained(options, name, dataset, **settings):
    morphogen.stage.train(dataset, options.out / name, **settings)
    return morphogen.stage.StageModel.load(options.out / name)


def right_frames(dataset, staged):
    return np.concatenate([one.stages for one in staged]) == np.concatenate(dataset.labels)


def first_frames(stages, count):
    return (stages[:, None] < np.arange(1, count)).sum(0)


def onset_errors(dataset, per_sequence):
    """In frames, for each onset that the labels show."""
    errors = []
    for stages, labels in zip(per_sequence, dataset.labels, strict=True):
        count = len(dataset.stage_names)
        error = first_frames(stages, count) - first_frames(labels, count)
        errors += [error[stage - 1] for stage in np.unique(labels)[1:]]
    return np.abs(errors)


def some_fruits(dataset, allowed, count, seed):
    groups = np.unique(dataset.groups[allowed])
    return np.isin(dataset.groups, np.random.default_rng(seed).choice(groups, count, False))


def avocado(options):
    """Each fifth of the fruits is staged by a model that never saw it. A blank counts as wrong."""
    dataset, _ = avocados(options)
    folds = fold_numbers(dataset.groups, 5)
    right, confidence, blank = [], [], []
    for fold in range(5):
        unseen = chosen(dataset, folds == fold)
        staged = trained(options, f"avocado{fold}", dataset, fold=fold).stage(unseen)
        right += list(right_frames(unseen, staged))
        confidence += [value for one in staged for value in one.confidence]
        blank += [not one.familiar for one in staged]
    confidence = np.nan_to_num(confidence)
    show("accuracy", np.mean(right), low=0.79)
    show("calibration error", calibration_error(confidence, np.array(right)), high=0.05)
    show("unseen fruits left blank", np.mean(blank), high=0.03)


def few(options):
    dataset, _ = avocados(options)
    folds = fold_numbers(dataset.groups, 5)
    accuracies, errors = [], []
    for fold in range(5):
        kept = some_fruits(dataset, folds != fold, 20, fold)
        sequences = [s if k else replace(s, stages=()) for s, k in zip(dataset, kept, strict=True)]
        training = chosen(replace(dataset, sequences=sequences), folds != fold)
        unseen = chosen(dataset, folds == fold)
        staged = trained(options, f"few{fold}", training).stage(unseen)
        right = right_frames(unseen, staged)
        accuracies.append(right.mean())
        confidence = np.nan_to_num(np.concatenate([one.confidence for one in staged]))
        errors.append(calibration_error(confidence, right))
    print("draws:", np.round(accuracies, 3))
    show("accuracy from 20 labelled fruits", np.mean(accuracies), low=0.74)
    show("calibration error", np.mean(errors))


def median_onsets(dataset, per_sequence):
    hours = [
        [s.times[stages == k][0] if (stages == k).any() else np.nan for k in range(1, 5)]
        for s, stages in zip(dataset, per_sequence, strict=True)
    ]
    return np.nanmedian(hours, 0)


def cold(options):
    dataset, storage = avocados(options)
    model = trained(options, "warm", chosen(dataset, storage == "T20"))
    unseen = chosen(dataset, (storage == "T10") & (dataset.lengths >= 20))
    staged = model.stage(unseen)
    found = median_onsets(unseen, [one.stages for one in staged])
    labelled = median_onsets(unseen, unseen.labels)
    for name, ours, theirs in zip(dataset.stage_names[1:], found, labelled, strict=True):
        show(f"stage {name}: {ours:g} h for {theirs:g} h; gap", abs(ours - theirs), high=36)
    show("accuracy", right_frames(unseen, staged).mean())
    show("mean confidence", np.nanmean(np.concatenate([one.confidence for one in staged])))


def slowed(options):
    """How much of a slowing by a fifth shows, when the recordings are no longer than before."""
    dataset, _ = avocados(options)
    model = trained(options, "avocado0", dataset, fold=0)
    usual = chosen(dataset, (fold_numbers(dataset.groups, 5) == 0) & (dataset.lengths == 26))
    frames = np.round(np.arange(26) * 0.8).astype(int)
    slow = [replace(s, frames=s.frames[frames], stages=np.take(s.stages, frames)) for s in usual]
    slow = morphogen.load(slow, SIZE)

    def mean_onsets(per_sequence):
        return np.mean([first_frames(stages, 4) for stages in per_sequence], 0)

    def found(data, one_by_one):
        parts = [data.subset([i]) for i in range(len(data))] if one_by_one else [data]
        return mean_onsets(one.stages for part in parts for one in model.stage(part))

    delay = mean_onsets(slow.labels) - mean_onsets(usual.labels)
    for title, one_by_one in (("as a cohort", False), ("one by one", True)):
        share = (found(slow, one_by_one) - found(usual, one_by_one)).sum() / delay.sum()
        show(f"share of the delay found, {title}", share)


def half_pace(options):
    """Twice the frames at the same interval, and the usual number, which end halfway."""
    model = trained(options, "simulated", morphogen.simulate(8, 40))
    slow = [replace(e, times=e.times * 2) for e in morphogen.simulate(6, 79, seed=1)]
    cut = [replace(e, frames=e.frames[:40], times=e.times[:40], stages=e.stages[:40]) for e in slow]
    for title, embryos in (("whole", slow), ("cut", cut)):
        dataset = morphogen.load(embryos, SIZE)
        errors = []
        for one, labels in zip(model.stage(dataset), dataset.labels, strict=True):
            for stage in np.unique(labels)[1:]:
                true = one.sequence.times[labels == stage][0]
                errors.append(abs((one.onsets[stage].time or np.inf) / true - 1))
        show(f"half pace, {title}: worst onset error", max(errors), high=0.05)


def mouse(options):
    dataset = morphogen.load(options.data / "mouse", SIZE)
    right, errors, blank = [], [], []
    for index in [i for i, sequence in enumerate(dataset) if any(sequence.stages)]:
        others = chosen(dataset, np.arange(len(dataset)) != index)
        unseen = dataset.subset([index])
        staged = trained(options, f"mouse{index}", others, minutes=2).stage(unseen)
        right.append(right_frames(unseen, staged))
        errors += list(onset_errors(unseen, [staged[0].stages]))
        blank.append(not staged[0].familiar)
        print(unseen[0].name, round(right[-1].mean(), 3), "onset errors", np.array(errors[-4:]))
    show("accuracy", np.concatenate(right).mean(), low=0.9)
    show("median onset error, frames", np.median(errors), high=2)
    show("unseen embryos left blank", sum(blank), high=0)


def foreign(options):
    """The channels are made to match, so that they do not give the answer away."""
    models = {
        "avocado": trained(options, "avocado0", avocados(options)[0], fold=0),
        "mouse": trained(options, "mouse", options.data / "mouse"),
    }
    for own, model in models.items():
        for name in sorted({*FOREIGN, *models} - {own}):
            dataset = morphogen.load(options.data / name, SIZE)
            some = [s.frames for s in dataset.sequences[:: -(-len(dataset) // 24)]]
            some = [frames[:: -(-len(frames) // 12)] for frames in some]
            if model.pixels.channels == 1:
                some = [frames.mean(3).astype(np.uint8) for frames in some]
            elif dataset.pixels.channels == 1:
                some = [(frames * [1, 1, 0.95]).astype(np.uint8) for frames in some]
            distances = np.array([one.distance for one in morphogen.stage.predict(model, some)])
            title = f"{own} model on {name} (nearest {distances.min():.2f}): left blank"
            show(title, (distances > 1).mean(), low=0.95)


def proposed(dataset, features, labelled, nuisance):
    labels = [own if known else None for own, known in zip(dataset.labels, labelled, strict=True)]
    stager = quick_fit(features, labels, len(dataset.stage_names), dataset.groups, nuisance)
    others = np.flatnonzero(~labelled)
    cohorts = cohorts_of(dataset.subset(others))
    proposals = stager.propose([features[i] for i in others], cohorts=cohorts)
    return onset_errors(dataset.subset(others), [one.stages for one in proposals])


def proposals(options):
    fruits, _ = avocados(options)
    cache = FeatureCache(fruits)
    nuisance = measure_nuisance(cache, range(len(cache)))
    draws = [some_fruits(fruits, fruits.lengths > 0, 10, seed) for seed in range(5)]
    near = [(proposed(fruits, list(cache), draw, nuisance) <= 1).mean() for draw in draws]
    print("draws:", np.round(near, 3))
    show("avocado onsets within a day, after 10 fruits", np.mean(near), low=0.75)
    embryos = morphogen.load(morphogen.simulate(12, 100), SIZE)
    features = list(FeatureCache(embryos))
    errors = proposed(embryos, features, np.arange(12) < 3, None)
    show("simulated onsets within 2 frames, after 3", (errors <= 2).mean(), low=0.8)


def speed(options):
    embryos = morphogen.load(morphogen.simulate(12, 100), 64)
    features = list(FeatureCache(embryos))
    frames = np.arange(500) // 5
    long = [Features(f.appearance[frames], f.change[frames], np.arange(500.0)) for f in features]
    many = [long[index % 12] for index in range(500)]
    labels = [embryos.labels[i % 12][frames] if i < 20 else None for i in range(500)]
    took = seconds(lambda: quick_fit(many, labels, len(embryos.stage_names)).propose(many))
    show("fit on 20, and propose for 500 sequences of 500 frames, s", took, high=3)
    folder = options.out / "timed"
    took, _ = measured("stage", "train", options.data / "mouse", "--out", folder)
    show("stage train on mouse, with cross-validation, s", took, high=120)
    model = morphogen.stage.StageModel.load(folder)
    frames = [np.array(s.frames) for s in morphogen.load(options.data / "mouse", SIZE)]
    took = seconds(lambda: morphogen.stage.predict(model, frames))
    show("frames/s of a loaded model", sum(map(len, frames)) / took)


if __name__ == "__main__":
    tasks = {
        f.__name__: f
        for f in (avocado, few, cold, slowed, half_pace, mouse, foreign, proposals, speed)
    }
    arguments = parser(__doc__)
    arguments.add_argument("tasks", nargs="+", choices=tasks)
    options = arguments.parse_args()
    logging.disable(logging.WARNING)
    for task in options.tasks:
        print(f"== {task}")
        tasks[task](options)
