"""The outside judge's fd against training time on avocado. Each point is a finished run."""

from common import parser, scored, trained
from matplotlib.figure import Figure

BUDGETS = {
    "fast": [{"minutes": 0.5}, {"minutes": 1.5}, {"minutes": 10}],
    "tganv2": [{"minutes": 0.5}, {"steps": 1000}],
    "tdgan": [{"minutes": 0.5}, {"steps": 1000, "td_weight": 1.0}],
    "mevgan": [{"minutes": 0.5}, {"minutes": 2.5}],
}

if __name__ == "__main__":
    options = parser(__doc__).parse_args()
    figure = Figure((5.5, 3.4), dpi=120, layout="constrained")
    axes = figure.subplots()
    for recipe, budgets in BUDGETS.items():
        runs = (trained(options, "avocado", recipe, **budget) for budget in budgets)
        scores = (scored(options, "avocado", run) for run in runs)
        points = [(round(one["seconds"] / 60, 2), one["fd"]) for one in scores]
        print(recipe, points, flush=True)
        axes.plot(*zip(*points, strict=True), "o-", label=recipe)
    axes.set(xlabel="Minutes of training", ylabel="fd (lower is better)", yscale="log", xlim=0)
    axes.set_yticks(ticks := [100, 300, 1000, 3000], map(str, ticks))
    axes.legend(frameon=False)
    figure.savefig(options.out / "time-to-quality.png")
