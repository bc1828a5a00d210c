"""The Nantes human embryo set (Gomez et al. 2022), in the layout of its download."""

import math
import re
from collections import defaultdict
from pathlib import Path

from morphogen.data.layouts import natural, stem
from morphogen.data.options import ReadOptions
from morphogen.data.plan import Entry, Plan, PlannedSequence
from morphogen.data.scan import Listing
from morphogen.data.tables import as_label, read_table
from morphogen.data.tables.grids import read_text, text_rows
from morphogen.errors import require

FRAMES = "embryo_dataset"
PHASES = (
    *("tPB2", "tPNa", "tPNf", "t2", "t3", "t4", "t5", "t6", "t7", "t8", "t9+"),
    *("tM", "tSB", "tB", "tEB", "tHB", "empty"),
)
_FRAME = re.compile(r"(embryo_dataset(?:_F-?\d+)?)/([^/]+)/[^/]*RUN(\d+)\.\w+")


def is_nantes(listing: Listing) -> bool:
    return any(_FRAME.fullmatch(file) for file in listing.media)


def from_nantes(plan: Plan, listing: Listing, options: ReadOptions) -> None:
    folder = FRAMES if str(options.plane) in ("None", "0") else f"{FRAMES}_F{options.plane}"
    videos, planes, strays = defaultdict(list), set(), []
    for file in listing.media:
        if match := _FRAME.fullmatch(file):
            planes.add(match[1].partition("_F")[2] or "0")
            if match[1] == folder:
                videos[match[2]].append(Entry(file, int(match[3])))
        elif "/F0/" not in file:
            strays.append(file)
    require(videos, f"{plan.root} has no {folder}. Choose --plane {' or '.join(sorted(planes))}.")
    for name, entries in videos.items():
        # Names that differ only after the last dash are probably one couple's embryos.
        sequence = PlannedSequence(name, entries, group=name.rpartition("-")[0] or name)
        entries.sort(key=lambda entry: entry.time)
        _read_phases(plan.root / f"{FRAMES}_annotations" / f"{name}_phases.csv", sequence)
        _read_hours(
            plan, plan.root / f"{FRAMES}_time_elapsed" / f"{name}_timeElapsed.csv", sequence
        )
        plan.sequences.append(sequence)
    plan.stage_order = PHASES
    _read_grades(plan)
    _read_split(plan, listing, options)
    unlabelled = [s.name for s in plan.sequences if not any(e.stage for e in s.entries)]
    plan.note("Embryos without phases", unlabelled)
    plan.note("Images outside the Nantes layout, left out", strays)


def _headerless(path: Path, width: int) -> list[tuple[int, list[str]]]:
    text = read_text(path)
    grids = ([r for r in text_rows(path, text, s) if len(r[1]) > 1] for s in ",;\t")
    rows = max(grids, key=len)
    require(rows or not text.strip(), f"{path} should have {width} columns.")
    for line, cells in rows:
        require(len(cells) >= width, f"{path}, line {line}: expected {width} cells.")
    return rows


def _read_phases(path: Path, sequence: PlannedSequence) -> None:
    for index, (line, cells) in enumerate(_headerless(path, 3) if path.exists() else []):
        first, last = (as_label(cell) for cell in cells[1:3])
        numbers = first.isdecimal() and last.isdecimal()
        require(numbers or index == 0, f"{path}, line {line}: expected phase, first, last.")
        for entry in sequence.entries if numbers else []:
            if int(first) <= entry.time <= int(last):
                entry.stage = cells[0]


def _read_hours(plan: Plan, path: Path, sequence: PlannedSequence) -> None:
    if not path.exists():
        return
    table = read_table(path, {"frame": "frame_index", "time": "time"}, "frame")
    hours = dict(zip(table.labels("frame"), table.times("time").hours, strict=True))
    kept, dropped, latest = [], [], -math.inf
    for entry in sequence.entries:
        entry.time = hours.get(str(entry.time), math.nan)
        if entry.time > latest:
            latest = entry.time
            kept.append(entry)
        else:
            dropped.append(stem(entry.file))
            plan.unreadable.append((entry.file, sequence.name, "its time is missing or repeated"))
    sequence.entries, sequence.timed = kept, True
    plan.note(f"Frames with a missing or repeated time in {path.name}, left out", dropped)


def _read_grades(plan: Plan) -> None:
    if (path := plan.root / f"{FRAMES}_grades.csv").exists():
        table = read_table(path, {}, "sequence")
        row = {name: index for index, name in enumerate(table.cells("sequence"))}
        for sequence in (s for s in plan.sequences if s.name in row):
            for at in table.roles.get("grade", []):
                if grade := as_label(table.rows[row[sequence.name]][at]):
                    sequence.grades[table.header[at].upper()] = grade


def _read_split(plan: Plan, listing: Listing, options: ReadOptions) -> None:
    files = natural([file for file in listing.others if re.fullmatch(r"(.*/)?split\d\.csv", file)])
    if number := (options.split or "").rpartition(":")[0]:
        files = [file for file in files if file.endswith(f"split{number}.csv")]
        require(files, f"{plan.root} has no split{number}.csv.")
    if files:
        partition = {cells[0]: cells[1] for _, cells in _headerless(plan.root / files[0], 2)}
        for sequence in plan.sequences:
            sequence.split = partition.get(sequence.name, "")
