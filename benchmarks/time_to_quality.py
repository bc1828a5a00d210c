"""The outside judge's fd against training time on avocado. Each point is a finished run."""

import json

from common import judged, parser
from matplotlib.figure import Figure

import morphogen

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--minutes", type=float, nargs="+", default=[0.5, 2])
    arguments.add_argument("--recipes", nargs="*", default=["fast", "tganv2", "tdgan", "mevgan"])
    options = arguments.parse_args()
    options.out.mkdir(exist_ok=True)
    store = options.out / "time-to-quality.json"
    points = json.loads(store.read_text()) if store.exists() else {}
    for recipe in options.recipes:
        for minutes in options.minutes:
            run = options.out / f"avocado-{minutes:g}-{recipe}"
            morphogen.train(options.data / "avocado", run, recipe=recipe, minutes=minutes)
            morphogen.generate(run, f"{run}-new", count=128)
            points.setdefault(recipe, {})[f"{minutes:g}"] = judged(
                options, "avocado", f"{run}-new"
            )["fd"]
            store.write_text(json.dumps(points))
    print(points)
    figure = Figure((5.5, 3.4), dpi=120, layout="constrained")
    axes = figure.subplots()
    for recipe, found in points.items():
        axes.plot(
            *zip(*sorted((float(m), fd) for m, fd in found.items()), strict=True),
            "o-",
            label=recipe,
        )
    axes.set(xlabel="Minutes of training", ylabel="fd (lower is better)", yscale="log", xlim=0)
    axes.legend(frameon=False)
    figure.savefig(options.out / "time-to-quality.png")
