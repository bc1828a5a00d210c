"""The Nantes human embryo set (Gomez et al. 2022), in the layout of its download."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path

from morphogen.data.formats.reader import moment_in
from morphogen.data.layouts.plan import Entry, Plan, PlannedSequence, natural
from morphogen.data.layouts.scan import Listing
from morphogen.data.options import ReadOptions
from morphogen.data.tables import as_label, read_table
from morphogen.data.tables.grids import Row, read_text, text_rows
from morphogen.errors import require

FRAMES = "embryo_dataset"
PHASES = (
    *("tPB2", "tPNa", "tPNf", "t2", "t3", "t4", "t5", "t6", "t7", "t8", "t9+"),
    *("tM", "tSB", "tB", "tEB", "tHB", "empty"),
)
_FRAME = re.compile(r"(embryo_dataset(?:_F-?\d+)?)/([^/]+)/[^/]*RUN(\d+)\.\w+")
# Phases often run a few frames past the last image. Those that run further than this share were
# made on another time grid (the CLEAVE audit).
_LONGEST_OVERRUN = 0.1


def root_of(source: Path) -> Path:
    """The labels lie beside the folder of frames that a user may well point at."""
    has_labels = source.name == FRAMES and (source.parent / f"{FRAMES}_annotations").is_dir()
    return source.parent if has_labels else source


def is_nantes(files: Sequence[str]) -> bool:
    return any(file.startswith(FRAMES) and _FRAME.fullmatch(file) for file in files)


def from_nantes(plan: Plan, listing: Listing, files: Sequence[str], options: ReadOptions) -> None:
    other_grid = []
    for name, entries in _videos(plan, files, options).items():
        sequence = PlannedSequence(name, sorted(entries, key=attrgetter("time")))
        sequence.facts.group = name.partition("-")[0]  # The couple.
        if not _read_phases(plan.root / f"{FRAMES}_annotations/{name}_phases.csv", sequence):
            other_grid.append(name)
        _read_hours(plan, plan.root / f"{FRAMES}_time_elapsed/{name}_timeElapsed.csv", sequence)
        plan.sequences.append(sequence)
    plan.stage_order = PHASES
    plan.had_planes = True
    _read_grades(plan)
    _read_split(plan, listing, options)
    unlabelled = {one.name for one in plan.sequences if not any(e.stage for e in one.entries)}
    plan.note("Embryos without phases", natural(unlabelled - set(other_grid)))
    plan.note(
        "Embryos whose phases run over a tenth past their last image, and so follow another time "
        "grid; their labels are left out",
        natural(other_grid),
    )


def _videos(plan: Plan, files: Sequence[str], options: ReadOptions) -> dict[str, list[Entry]]:
    folder = FRAMES if str(options.plane) in ("None", "0") else f"{FRAMES}_F{options.plane}"
    videos = defaultdict(list)
    planes = set()
    strays = []
    for file in files:
        match = _FRAME.fullmatch(file)
        if match:
            planes.add(match[1].partition("_F")[2] or "0")
            if match[1] == folder:
                videos[match[2]].append(Entry(moment_in(file), file, int(match[3]), int(match[3])))
        elif "/F0/" not in file:
            strays.append(file)
    require(videos, f"{plan.root} has no {folder}. Choose --plane {' or '.join(sorted(planes))}.")
    others = planes - {str(options.plane or 0)}
    plan.note("Other focal planes, left out; --plane chooses", sorted(others, key=int))
    plan.note("Images outside the Nantes layout, left out", strays)
    return videos


def _headerless(path: Path, width: int) -> list[Row]:
    text = read_text(path)
    grids = ([r for r in text_rows(path, text, s) if len(r[1]) > 1] for s in ",;\t")
    rows = max(grids, key=len)
    require(rows or not text.strip(), f"{path} should have {width} columns.")
    for line, cells in rows:
        require(len(cells) >= width, f"{path}, line {line}: expected {width} cells.")
    return rows


def _read_phases(path: Path, sequence: PlannedSequence) -> bool:
    """Label the frames, unless the phases do not fit them."""
    phases = []
    for index, (line, cells) in enumerate(_headerless(path, 3) if path.exists() else []):
        first = as_label(cells[1])
        last = as_label(cells[2])
        if first.isdecimal() and last.isdecimal():
            phases.append((cells[0], int(first), int(last)))
        else:
            require(index == 0, f"{path}, line {line}: expected phase, first, last.")
    end = max((last for _, _, last in phases), default=0)
    if end > (1 + _LONGEST_OVERRUN) * sequence.entries[-1].step:
        return False
    for phase, begins, ends in phases:
        for entry in sequence.entries:
            if begins <= entry.step <= ends:
                entry.stage = phase
    return True


def _read_hours(plan: Plan, path: Path, sequence: PlannedSequence) -> None:
    if not path.exists():
        return
    table = read_table(path, {"frame": "frame_index", "time": "time"}, "frame")
    hours = dict(zip(table.labels("frame"), table.times("time").hours.tolist(), strict=True))
    kept = []
    dropped = []
    latest = -math.inf
    for entry in sequence.entries:
        entry.time = hours.get(str(entry.step), math.nan)
        if entry.time > latest:
            latest = entry.time
            kept.append(entry)
        else:
            dropped.append(entry.file.rpartition("/")[2])
            plan.unreadable.append((entry.file, sequence.name, "its time is missing or repeated"))
    sequence.entries = kept
    sequence.timed = True
    plan.note(f"Frames with a missing or repeated time in {path.name}, left out", dropped)


def _read_grades(plan: Plan) -> None:
    path = plan.root / f"{FRAMES}_grades.csv"
    if not path.exists():
        return
    table = read_table(path, {}, "sequence")
    rows = dict(zip(table.cells("sequence"), table.rows, strict=True))
    for sequence in plan.sequences:
        for at in table.roles.get("grade", []) if sequence.name in rows else []:
            grade = as_label(rows[sequence.name][at])
            if grade:
                sequence.facts.grades[table.header[at].upper()] = grade


def _read_split(plan: Plan, listing: Listing, options: ReadOptions) -> None:
    files = natural(file for file in listing.others if re.fullmatch(r"(.*/)?split\d\.csv", file))
    number = (options.split or "").rpartition(":")[0]
    if number:
        files = [file for file in files if file.endswith(f"split{number}.csv")]
        require(files, f"{plan.root} has no split{number}.csv.")
    if files:
        partition = {cells[0]: cells[1] for _, cells in _headerless(plan.root / files[0], 2)}
        for sequence in plan.sequences:
            sequence.facts.split = partition.get(sequence.name, "")
