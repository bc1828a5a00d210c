"""Graders on avocado, and the memory that predictions take, each figure beside its target."""

import numpy as np
from common import measured, parser, seconds, show
from PIL import Image

import morphogen
from morphogen.data.splits import fold_numbers
from morphogen.scoring import calibration_error

HOURS = [48, 72, 120]


def scores(options):
    folder = options.out / f"grader-{options.recipe}"
    found = morphogen.grade.train(options.data / "avocado", folder, at=HOURS, recipe=options.recipe)
    print(found)
    show("accuracy", found["grade"]["accuracy"], low=0.82)
    show("kappa", found["grade"]["quadratic_kappa"], low=0.9)
    model = morphogen.grade.GradeModel.load(folder)
    some = morphogen.load(options.data / "avocado", model.size).subset(range(30))
    show("30 specimens, s", seconds(lambda: morphogen.grade.predict(model, some)), high=2)


def unseen(options):
    """Each half of the fruits is graded by a model trained and calibrated on the other."""
    dataset = morphogen.load(options.data / "avocado", 128)
    dataset = dataset.subset(i for i, sequence in enumerate(dataset) if sequence.grades)
    folds = fold_numbers(dataset.groups, 2)
    right, confidence, blank = [], [], []
    for fold in range(2):
        folder = options.out / f"grader-half{fold}"
        morphogen.grade.train(dataset.subset(np.flatnonzero(folds != fold)), folder, at=HOURS)
        held = dataset.subset(np.flatnonzero(folds == fold))
        for result, sequence in zip(morphogen.grade.predict(folder, held), held, strict=True):
            blank.append("unlike" in result.note)
            if result.grades:
                right.append(result.grades == sequence.grades)
                confidence.append(max(result.probabilities["grade"].values()))
    show("accuracy", np.mean(right))
    show("calibration error", calibration_error(np.array(confidence), np.array(right)), high=0.05)
    show("unseen fruits left blank", np.mean(blank), high=0.03)
    for name in ("bacteria", "spots", "yeast", "zebrafish", "mouse"):
        others = morphogen.load(options.data / name, 128).sequences
        tint = [1, 1, 0.95]  # Grey frames get three channels, which would otherwise give them away.
        some = [
            morphogen.TimeLapse(s.name, (s.frames[[3, 6, 9]] * tint).astype(np.uint8), HOURS)
            for s in others[:: -(-len(others) // 24)]
        ]
        results = morphogen.grade.predict(folder, some)
        show(f"{name} left blank", np.mean(["unlike" in one.note for one in results]), low=0.95)


def memory(options):
    """The command line, on prepared simulated embryos."""
    embryos = morphogen.simulate(25, 8)
    morphogen.stage.train(embryos, options.out / "small-stager", size=64)
    morphogen.grade.train(embryos, options.out / "small-grader")
    for count in (100, 1000):
        folder = options.out / f"copies{count}"
        for index in range(count):
            write_frames(folder / f"embryo{index}", embryos[index % 25].frames)
        for command, model in (("stage", "small-stager"), ("grade", "small-grader")):
            table = options.out / f"{command}s{count}.csv"
            took, peak = measured(command, "predict", options.out / model, folder, "--out", table)
            show(f"{command} predict, {count} sequences, in {took:.0f} s: peak MB", peak)


def write_frames(folder, frames):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames):
        Image.fromarray(frame[..., 0]).save(folder / f"{number}.png")


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (scores, unseen, memory)}
    arguments = parser(__doc__)
    arguments.add_argument("task", choices=tasks)
    arguments.add_argument("--recipe", choices=["fast", "cnn-lstm"], default="fast")
    options = arguments.parse_args()
    tasks[options.task](options)
