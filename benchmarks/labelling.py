"""Staging and grading on avocado, cross-validated by fruit, and the speed of loaded models."""

import numpy as np
from common import parser, seconds, show

import morphogen


def staging(data, out, minutes, folds):
    scores = [
        morphogen.stage.train(data, out / f"stager{k}", minutes=minutes, fold=k) for k in folds
    ]
    weights = [found["frames"] for found in scores]
    print("folds:", [round(found["accuracy"], 3) for found in scores])
    for name in (
        "accuracy_of_single_frames",
        "accuracy_before_decoding",
        "accuracy_within_one_stage",
        "onset_error",
    ):
        show(name, np.average([found[name] for found in scores], weights=weights))
    show("accuracy", np.average([found["accuracy"] for found in scores], weights=weights), low=0.85)
    model = morphogen.stage.StageModel.load(out / f"stager{folds[0]}")
    some = morphogen.load(data, model.size).subset(range(100))
    show(
        "frames/s",
        some.lengths.sum() / seconds(lambda: morphogen.stage.predict(model, some)),
        low=300,
    )


def grading(data, out, recipe):
    folder, scores = out / f"grader-{recipe}", {}
    took = seconds(
        lambda: scores.update(morphogen.grade.train(data, folder, at=[48, 72, 120], recipe=recipe))
    )
    print(scores)
    show("training, s", took, high=120 if recipe == "fast" else None)
    show("accuracy", scores["grade"]["accuracy"], low=0.82)
    show("kappa", scores["grade"]["quadratic_kappa"], low=0.9)
    model = morphogen.grade.GradeModel.load(folder)
    some = morphogen.load(data, model.size).subset(range(30))
    show("30 specimens, s", seconds(lambda: morphogen.grade.predict(model, some)), high=2)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("task", choices=["stage", "fast", "cnn-lstm"])
    arguments.add_argument("--minutes", type=float, default=10, help="for each fold of staging")
    arguments.add_argument("--folds", type=int, nargs="+", default=list(range(5)))
    options = arguments.parse_args()
    if options.task == "stage":
        staging(options.data / "avocado", options.out, options.minutes, options.folds)
    else:
        grading(options.data / "avocado", options.out, options.task)
