"""Forecasts and filled gaps of unseen specimens, scored by the outside judge."""

import json
import subprocess
import sys

from common import SYMMETRY, add_budget, budget_of, measured, parser, seconds, show

import morphogen

HOURS = {"start": "5,7,9", "gaps": "1,5,7"}


def judge(options, *arguments):
    command = [sys.executable, options.judge.with_name("judge_forecast.py"), *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("set", choices=SYMMETRY)
    add_budget(arguments)
    options = arguments.parse_args()
    task = options.out / f"{options.set}-forecasting"
    if not task.exists():
        judge(options, "split", options.data / options.set, task)
    budget = budget_of(options)
    run = task / "-".join(["run", *(part.strip("-") for part in budget)])
    measured("train", task / "train", "--out", run, "--symmetry", SYMMETRY[options.set], *budget)
    for kind, hours in HOURS.items():
        made = f"{run}-{kind}"
        measured("forecast", run, task / kind, "--out", made, "--hours", hours)
        gaps = ["--gaps"] if kind == "gaps" else []
        scores = json.loads(judge(options, "score", task, made, *gaps))
        show(f"{kind}: pixels", scores["pixels"], high=1.0 if gaps else 0.8)
        show(f"{kind}: features", scores["features"], high=1.0)
        if not gaps:
            show("start: drift", scores["drift"], 0.7, 1.3)
            show("start: covered", scores["covered"], 0.6, 0.9)
    model = morphogen.Run(run)
    starts = morphogen.load(task / "start")
    took = seconds(lambda: morphogen.forecast(model, starts))
    show("seconds for 8 samples of a specimen", took / len(starts), high=0.5)
