"""Does the temporal discriminator help? With and without it, at equal steps."""

import json

from common import SYMMETRY, judged, parser

import morphogen

STEPS = {"fast": 1500, "tdgan": 1000, "mevgan": 6000}
PAPER = ("class_accuracy_0", "order_accuracy_1", "stage_mse")

if __name__ == "__main__":
    arguments = parser(
        __doc__ + " For tdgan the target is half the curve_mse, with fd at most 10% worse."
    )
    arguments.add_argument("recipe", choices=STEPS)
    arguments.add_argument("set", choices=SYMMETRY)
    arguments.add_argument("--weights", type=float, nargs="+", default=[0, 1])
    arguments.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments.add_argument("--steps", type=int)
    arguments.add_argument("--td-form")
    options = arguments.parse_args()
    data = options.data / options.set
    for weight in options.weights:
        for seed in options.seeds:
            recipe = "tganv2" if options.recipe == "tdgan" and not weight else options.recipe
            run = (
                options.out
                / f"{recipe}-{options.set}-{options.td_form or 'weight'}{weight:g}-seed{seed}"
            )
            morphogen.train(
                data,
                run,
                recipe=recipe,
                steps=options.steps or STEPS[options.recipe],
                td_weight=weight,
                td_form=options.td_form,
                seed=seed,
                symmetry=SYMMETRY[options.set],
                # What a CPU takes by default, wherever this runs.
                batch=8 if recipe == "fast" else None,
                widths="narrow" if recipe in ("fast", "mevgan") else None,
            )
            morphogen.generate(run, new := run.with_name(f"{run.name}-new"), count=128)
            measures = morphogen.evaluate(new, data)["measures"]
            paper = {name: round(measures[name]["value"], 3) for name in PAPER}
            print(run.name, json.dumps(judged(options, options.set, new) | paper), flush=True)
