"""Find sequences from the names of folders and files."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath
from statistics import median

from natsort import natsorted, ns

from morphogen.data import decoding
from morphogen.data.options import ReadOptions
from morphogen.data.plan import Entry, Plan, PlannedSequence, start_at_zero
from morphogen.data.scan import STILLS, TIFFS
from morphogen.data.tables import as_label
from morphogen.data.timelapse import evenly
from morphogen.data.times import parse_times
from morphogen.errors import require

_TIME_MARK = r"(?:^|[\W_\d])(?:t|tp|time|frame|run|d|day)[_-]?"
_PLANE_OR_CHANNEL = re.compile(r"(?:^|[\W_\d])(?:z|c|ch|w|channel|plane)$", re.I)
_NAME_AND_NUMBER = re.compile(r"(.*?)(\d+(?:\.\d+(?= ?h$))?)(\D*)")
_STAMP = re.compile(r"(?:19|20)\d\d-?[01]\d-?[0-3]\d(?:[_T -]?\d\d(?:[-_.]?\d\d){1,2})?$")
_PROBES = 16


def natural(names: Sequence[str]) -> list[str]:
    return natsorted(names, alg=ns.IGNORECASE)


@lru_cache(2**16)
def stem(file: str) -> str:
    name = file.rpartition("/")[2]
    return (name.rpartition(".")[0] or name).removesuffix(".ome").removesuffix(".OME")


def from_names(plan: Plan, files: Sequence[str], options: ReadOptions) -> None:
    """A folder for each sequence, a stack for each, or files called <name>_<number>."""
    stills: dict[str, list[str]] = {}
    folders = defaultdict(list)
    for file in files:
        folders[file.rpartition("/")[0]].append(file)
    stacks: list[str] = []
    for folder, inside in folders.items():
        stacked = stacks_among(plan, inside, options)
        stacks += stacked
        if single := [file for file in inside if file not in stacked]:
            stills[folder] = single
    _drop_duplicate_folders(plan, stills)
    names = [str(PurePosixPath(file).with_name(stem(file))) for file in stacks]
    require(
        len(set(names)) == len(names),
        f"{plan.root} holds the same stack in two formats, such as "
        f"{max(names, key=names.count, default='') if len(set(names)) < len(names) else ''}. "
        "Choose one with --pattern.",
    )
    plan.sequences += [
        PlannedSequence(name, [Entry(file)], stack=True)
        for name, file in zip(names, stacks, strict=True)
    ]
    alone = len(stills) == 1 and not stacks
    for folder, inside in stills.items():
        numbered = [file for file in inside if re.search(r"\d", stem(file))]
        if len(inside) > 1 or not (alone or folder):
            require(
                numbered or not (alone or folder),
                f"The names in {plan.root / folder} have no numbers to order the frames by. "
                "List them in a frames.csv.",
            )
            plan.note(
                "Images without a frame number, left out", natural([*{*inside} - {*numbered}])
            )
            inside = numbered
        if inside and (found := _one_sequence(plan, folder, inside, alone)):
            plan.sequences.append(found)
        elif inside:
            require(alone or not folder, _unclear(plan, inside))
            plan.sequences += _flat_folder(plan, inside, alone)


def stacks_among(plan: Plan, files: Sequence[str], options: ReadOptions) -> set[str]:
    """Which of one folder's files hold whole sequences. TIFF and GIF files can be either."""
    stacks = {file for file in files if not file.lower().endswith(STILLS)}
    either = [file for file in files if file.lower().endswith((*TIFFS, ".gif", ".npy"))]
    if not either:
        return stacks
    probed = {either[i] for i in evenly(len(either), _PROBES)}
    axes = set().union(*(decoding.extra_axes(plan.root / file, options) for file in probed))
    timed_names = all(re.search(_TIME_MARK + r"\d+$", stem(file), re.I) for file in either)
    channel_files = "/" in either[0] and axes == {"C"}
    if axes and ("T" in axes or len(either) == 1 or not (timed_names or channel_files)):
        return stacks if "T" in axes or not options.axes else stacks - set(either)
    return stacks - set(either)


def _drop_duplicate_folders(plan: Plan, stills: dict[str, list[str]]) -> None:
    names = {folder: {stem(file) for file in files} for folder, files in stills.items()}
    duplicates = []
    for folder in names:
        parent, _, own = folder.rpartition("/")
        inside_a_sequence = parent in names and (parent or own == "F0")
        if inside_a_sequence and (own == "F0" or names[folder] & names[parent]):
            duplicates.append(folder)
            del stills[folder]
    plan.note("Subfolders that repeat their sequence's frames, ignored", natural(duplicates))


def _one_sequence(plan: Plan, folder: str, files: list[str], alone: bool) -> PlannedSequence | None:
    """The folder as one sequence, if something in the names tells its frames apart."""
    stems = [stem(file) for file in files]
    name = folder or plan.root.resolve().name
    if not folder or alone:
        prefixes = {_split(text)[0].casefold() for text in stems}
        if len(prefixes) > 1 and (not folder or len(prefixes) * 2 <= len(stems)):
            return None
        name = folder or _split(stems[0])[0] or name
    stamps = [_STAMP.search(text) for text in stems]
    if all(stamps):
        return _stamped(plan, name, files, [stamp[0] for stamp in stamps if stamp])
    numbers = [re.findall(r"\d+(?:\.\d+(?= ?h$))?", text) or ["0"] for text in stems]
    columns = [list(map(float, column)) for column in zip(*numbers, strict=False)]
    first_varying = next((column for column in columns if len(set(column)) > 1), columns[0])
    for times in (first_varying, [float(found[-1]) for found in numbers]):
        if len(set(times)) == len(files):
            return PlannedSequence(name, list(map(Entry, files, times)))
    require(folder or len({_split(text)[0] for text in stems}) > 1, _unclear(plan, files))
    return None


def _stamped(plan: Plan, name: str, files: list[str], stamps: list[str]) -> PlannedSequence:
    hours = parse_times(stamps, f"The file names in {plan.root / name}").hours
    sequence = PlannedSequence(name, list(map(Entry, files, hours)), timed=True)
    start_at_zero(sequence)
    return sequence


def _split(text: str) -> tuple[str, str]:
    """A name and what numbers its frames: ("well3", "12") from "well3_t12"."""
    if stamp := _STAMP.search(text):
        return text[: stamp.start()].rstrip("_-. "), stamp[0]
    match = _NAME_AND_NUMBER.fullmatch(text)
    if not match:
        return text, "0"
    name = re.sub(r"(?:^|[_\-. (])(?:t|tp|frame|time)?[_\-. (]*$", "", match[1], flags=re.I)
    return name, match[2]


def _flat_folder(plan: Plan, files: list[str], alone: bool) -> list[PlannedSequence]:
    found = defaultdict(list)
    for file in files:
        found[_split(stem(file))[0]].append(file)
    time_marks = {tuple(re.findall(_TIME_MARK + r"(\d+)", name, re.I)) for name in found}
    require(
        len(time_marks) == 1 and not any(_PLANE_OR_CHANNEL.search(name) for name in found),
        _unclear(plan, files),
    )
    if median(map(len, found.values())) == 1:
        require(not alone, _unclear(plan, files))
        plan.note("Images that belong to no sequence, left out", natural(files))
        return []
    sequences = []
    for name, inside in found.items():
        marks = [_split(stem(file))[1] for file in inside]
        if all(_STAMP.fullmatch(mark) for mark in marks):
            sequences.append(_stamped(plan, name, inside, marks))
        else:
            entries = list(map(Entry, inside, map(float, marks)))
            sequences.append(PlannedSequence(name or plan.root.resolve().name, entries))
    return sequences


def _unclear(plan: Plan, files: Sequence[str]) -> str:
    return (
        f"Cannot tell sequence and time from names such as {plan.root / files[0]} and "
        f"{PurePosixPath(files[min(1, len(files) - 1)]).name}. Say which part is which with "
        r"--pattern, such as '(?P<sequence>.+)_t(?P<time>\d+)', or list the files in a frames.csv."
    )


def describe(sequence: PlannedSequence, group: str, grades: dict[str, str], where: str) -> None:
    """Give a sequence its group and grades, which may be repeated but not contradicted."""
    known = {"group": sequence.group, **sequence.grades}
    for title, cell in {"group": group, **grades}.items():
        value, before = as_label(cell), known.get(title, "")
        require(
            not (value and before) or value.casefold() == before.casefold(),
            f"{where}: sequence {sequence.name} has both '{before}' and '{value}' as its {title}.",
        )
        if value and title == "group":
            sequence.group = value
        elif value:
            sequence.grades[title] = value
