"""Does the temporal discriminator help? With and without it, at equal steps."""

import numpy as np
from common import SYMMETRY, parser, scored, trained

import morphogen

STEPS = {"fast": 500, "tdgan": 1000, "mevgan": 600}
PAPER = ("class_accuracy_0", "order_accuracy_1", "stage_mse", "das")


def run_for(options, weight, seed):
    settings = {"steps": options.steps or STEPS[options.recipe]} | ({"seed": seed} if seed else {})
    if options.recipe == "tdgan" and not weight:
        return trained(options, options.set, "tganv2", **settings)
    extras = {"td_form": options.td_form if weight else None, "progan": options.progan}
    settings |= {name: value for name, value in extras.items() if value}
    return trained(options, options.set, options.recipe, td_weight=weight, **settings)


if __name__ == "__main__":
    arguments = parser(
        __doc__ + " For tdgan the target is half the curve_mse, with fd at most 10% worse."
    )
    arguments.add_argument("recipe", choices=STEPS)
    arguments.add_argument("set", choices=SYMMETRY)
    arguments.add_argument("--weights", type=float, nargs="+", default=[0.0, 1.0])
    arguments.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments.add_argument("--steps", type=int)
    arguments.add_argument("--td-form")
    arguments.add_argument("--progan", help="a finished mevgan run, to train only plugins")
    options = arguments.parse_args()
    runs = {w: [run_for(options, w, seed) for seed in options.seeds] for w in options.weights}
    named = {run.name: run for own in runs.values() for run in own}
    metrics = morphogen.evaluate(named, options.data / options.set)
    for weight, own in runs.items():
        rows = []
        for run in own:
            measures = metrics.get("compared", {run.name: metrics})[run.name]["measures"]
            rows.append(
                scored(options, options.set, run) | {n: measures[n]["value"] for n in PAPER}
            )
        print(f"weight {weight:g}")
        for name in rows[0]:
            values = [round(row[name], 3) for row in rows]
            print(f"  {name}: {np.mean(values):.3f} {values}")
    print("real:", {name: round(metrics["measures"][name]["real"]["value"], 3) for name in PAPER})
