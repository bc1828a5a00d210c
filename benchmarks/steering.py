"""Are generated labels true of the pictures, and does training on them help? On avocado.

Generators and judges see the training groups only; "real" figures are from the unseen ones.
"""

import json
import tempfile

import numpy as np
import timm
import torch
from common import outside_judge, parser, scored, show
from sklearn.linear_model import LogisticRegression

import morphogen
from morphogen.data.splits import split_by_group
from morphogen.grading.selection import Selection

TIMELINES = ["1,1,1,2,4,5", "1,1,1,1,1,1,2,3,4,5", "1,3,5,5,5,5", "1,2,2,2,2,2,2,2"]
HOURS = [48, 72, 120]
COUNT = 48


def embedder(options):
    judge = outside_judge(options.judge)
    net = timm.create_model(judge.DINO, pretrained=True, num_classes=0, img_size=112).eval()

    def embed(dataset, rows):
        frames = torch.from_numpy(dataset.take(rows.ravel())).movedim(-1, 1) / 255
        return judge.embed(net, frames[None])[0].numpy().reshape(len(rows), -1)

    return embed


def timelines(run, training, unseen, embed):
    chosen = np.random.default_rng(0).permutation(len(training.rows))[:4000]
    probe = LogisticRegression(C=0.02, max_iter=1000)
    probe.fit(embed(training, training.rows[chosen]), np.concatenate(training.labels)[chosen])

    def error(dataset):
        stages = np.array([int(stage) - 1 for sequence in dataset for stage in sequence.stages])
        return np.abs(probe.predict(embed(dataset, dataset.rows)) - stages).mean()

    show("mean stage error on unseen real fruit", real := error(unseen))
    requests = {"unsteered": {}, "pace 0.5": {"pace": 0.5}, "balanced": {"balance": True}}
    for name, request in (requests | {t: {"timeline": t.split(",")} for t in TIMELINES}).items():
        made = morphogen.generate(run, count=COUNT, **request)
        show(f"{name}, times that", error(made) / real, high=1.25)


def grades(run, training, unseen, embed):
    selection = Selection.learn(training, HOURS)

    def gradable(dataset):
        return dataset.subset(i for i in selection.rows(dataset)[0] if dataset[i].grades)

    def features(dataset):
        return embed(dataset, np.stack(list(selection.rows(dataset)[0].values())))

    def truth(dataset):
        return np.array([sequence.grades["grade"] for sequence in dataset])

    training, unseen = gradable(training), gradable(unseen)
    with tempfile.TemporaryDirectory() as folder:
        morphogen.grade.train(training, folder, at=HOURS, size=64)
        model = morphogen.grade.GradeModel.load(folder)
    # The grader shares its frozen ResNet with the generator's training, and the probe does not.
    probe = LogisticRegression(C=0.02, max_iter=1000).fit(features(training), truth(training))
    graders = {
        "grader": lambda dataset: np.array(
            [one.grades["grade"] for one in model.grade(dataset, answer_all=True)]
        ),
        "DINOv2 probe": lambda dataset: probe.predict(features(dataset)),
    }
    names, counts = np.unique(truth(unseen), return_counts=True)
    made = [morphogen.generate(run, count=COUNT, grade=name, hours=HOURS) for name in names]
    print("grades:", dict(zip(names.tolist(), counts.tolist(), strict=True)))
    for title, grader in graders.items():
        right = grader(unseen) == truth(unseen)
        real = [right[truth(unseen) == name].mean() for name in names]
        requested = [(grader(one) == truth(one)).mean() for one in made]
        for kind, shares in (("real", real), ("requested", requested)):
            show(f"{title}, {kind} {np.round(shares, 2)}", np.average(shares, weights=counts))


def benefit(data, folder, **settings):
    if not (folder / "benefit.json").exists():
        morphogen.benefit(data, folder, **settings)
    print(result := json.loads((folder / "benefit.json").read_text()))
    return result


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("task", choices=["all", "20"], help="how many fruits to train on")
    arguments.add_argument("--minutes", type=float, default=10)
    options = arguments.parse_args()
    data, folder = options.data / "avocado", options.out / f"benefit-{options.task}"
    if options.task == "20":
        result = benefit(data, folder, minutes=options.minutes, groups=20)
        show("share of errors saved", result["errors_saved"], low=0.2)
    else:
        result = benefit(data, folder, minutes=options.minutes, seeds=1)
        ratio = result["synthetic"]["accuracy"] / result["real"]["accuracy"]
        show("synthetic alone, share of the real accuracy", ratio, low=0.9)
        print(scored(options, "avocado", folder / "run"))
        parts = *split_by_group(morphogen.load(data, 64)), embedder(options)
        timelines(run := morphogen.Run(folder / "run"), *parts)
        grades(run, *parts)
