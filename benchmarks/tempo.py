"""How right and how quick `tempo` is. Name the parts to run; the default is all of them."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from common import measured, parser, seconds, show

import morphogen
from morphogen.ageing.analysis import analyse
from morphogen.ageing.design import Design
from morphogen.ageing.measuring import measure
from morphogen.data.splits import fold_numbers

SIZE = 96
FACTORS = (0.6, 0.8, 1.25)
# How the light changes as `share` goes from 0 to 1, over the experiment.
DRIFTS = {
    "dimming by 40%, with a colour cast": lambda frames, share: (
        frames * (1 - share * np.array([0.4, 0.3, 0.5])[: frames.shape[-1]])
    ),
    "stray light of 40 grey levels": lambda frames, share: frames + 40 * share,
    "gamma 1.4 and a tilt of 25%": lambda frames, share: (
        255
        * (frames / 255) ** (1 + 0.4 * share)
        * (1 + 0.25 * share * np.linspace(-1, 1, SIZE)[:, None])
    ),
}


def halves(dataset, seed):
    names = np.array(["a", "b"], object)[fold_numbers(dataset.groups, 2, seed)]
    return Design("half", names, "a")


def second_half(dataset, features, design):
    return analyse(dataset, features, design, None).conditions["b"].tempo


def retimed(dataset, design, factor):
    pairs = zip(dataset, design.conditions, strict=True)
    sequences = [replace(s, times=s.times / factor) if half == "b" else s for s, half in pairs]
    return replace(dataset, sequences=sequences)


def cut_short(dataset, design, factor):
    """Slowed down, but filmed only until the others' end, so that its course is cut short."""
    slowed = retimed(dataset, design, factor)
    end = max(s.times[-1] for s in dataset)
    counts = [int((s.times <= end).sum()) for s in slowed]
    cut = [
        replace(s, frames=s.frames[:count], times=s.times[:count])
        for s, count in zip(slowed, counts, strict=True)
    ]
    return replace(slowed, sequences=cut)


def drifted(dataset, drift):
    """Under one drift in light, which follows the clock."""
    end = max(s.times[-1] for s in dataset)
    frames = [
        drift(s.frames, s.times.reshape(-1, 1, 1, 1) / end).clip(0, 255).round().astype(np.uint8)
        for s in dataset
    ]
    starts = np.cumsum(dataset.lengths) - dataset.lengths
    return replace(dataset, store=np.concatenate(frames), starts=starts, folder=None)


def avocado(options):
    dataset = morphogen.load(options.data / "avocado", SIZE)
    dataset = replace(dataset, sequences=[replace(s, stages=()) for s in dataset], stage_names=())
    result = morphogen.tempo(dataset, by="storage", reference="T20")
    print(result.answer)
    show("avocado, T10", result.conditions["T10"].tempo.value, 0.32, 0.48)
    show("avocado, Tam", result.conditions["Tam"].tempo.value, 0.9, 1.25)


def retiming(options):
    for name in options.sets:
        dataset = morphogen.load(options.data / name, SIZE)
        design = halves(dataset, 0)
        features = measure(dataset)
        earlier = second_half(dataset, features, design).value
        errors = {light: [] for light in ("steady light", *DRIFTS)}
        for factor in FACTORS:
            changed = retimed(dataset, design, factor)
            for light, found in errors.items():
                lit = measure(drifted(changed, DRIFTS[light])) if light in DRIFTS else features
                found.append(second_half(changed, lit, design).value / (factor * earlier) - 1)
        for light, found in errors.items():
            show(f"{name}, {light}: worst error in %", 100 * np.abs(found).max(), high=5)
        slowed = cut_short(dataset, design, FACTORS[0])
        found = second_half(slowed, measure(slowed), design).value / (FACTORS[0] * earlier)
        show(f"{name}, slowed and filmed no longer: error in %", 100 * (found - 1))


def splits(options):
    for name in options.sets:
        dataset = morphogen.load(options.data / name, SIZE)
        if name == "avocado":
            dataset = dataset.subset(
                np.flatnonzero([s.conditions["storage"] == "T20" for s in dataset])
            )
        features = measure(dataset)
        found = [second_half(dataset, features, halves(dataset, seed)) for seed in range(100)]
        show(f"{name}: intervals that include 1", sum(t.low <= 1 <= t.high for t in found), 90)
        show(f"{name}: their median width", np.nanmedian([t.high - t.low for t in found]))


def fates(options):
    embryos = morphogen.tempo(options.data / "zebrafish").specimens
    left = {one.sequence: one.left_at for one in embryos if one.abnormal}
    for name, death in (("embryo8", 6.5), ("embryo9", 12)):
        show(f"zebrafish, {name}: hours", left.pop(name, np.nan), death - 2, death + 2)
    show("zebrafish, others flagged", len(left), high=0)
    grown = set(pd.read_csv(options.data / "fields/plate-specimens.csv").specimen)
    spots = morphogen.tempo(options.data / "spots").specimens
    empty = [one.abnormal for one in spots if one.sequence not in grown]
    show(f"spots, % of {len(empty)} empty positions flagged", 100 * np.mean(empty), 95)
    show("spots, others flagged", sum(one.abnormal for one in spots if one.sequence in grown))


def speed(options):
    """On stacks of 128 px that are made from the zebrafish, with no cache of their frames."""
    embryos = morphogen.load(options.data / "zebrafish", 128)
    rng = np.random.default_rng(0)
    for count in (20, 77):
        with tempfile.TemporaryDirectory() as work:
            data = Path(work) / "data"
            data.mkdir()
            for index in range(count):
                source = embryos[index % len(embryos)].frames[..., 0]
                frames = np.linspace(0, rng.uniform(0.8, 1) * (len(source) - 1), 360).astype(int)
                stack = np.rot90(source[frames], index // len(embryos), (1, 2))
                tifffile.imwrite(data / f"e{index}.tif", stack, metadata={"axes": "TYX"})
            took, memory = measured("tempo", data, "--out", Path(work) / "out")
            show(f"{count} sequences of 360 frames, seconds", took, high=60)
            show(f"{count} sequences of 360 frames, MB", memory)
            if count == 77:
                again = seconds(lambda data=data: morphogen.tempo(data))
                show("the same from Python, with frames cached and no report, seconds", again)


PARTS = {part.__name__: part for part in (avocado, retiming, splits, fates, speed)}

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    arguments.add_argument("--sets", nargs="+", default=["zebrafish", "spots", "bacteria"])
    options = arguments.parse_args()
    for part in options.parts:
        PARTS[part](options)
