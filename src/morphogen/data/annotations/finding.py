"""Which tables belong to DATA, and which of their labels a model wrote."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from morphogen.data.layouts.plan import Plan
from morphogen.data.options import ReadOptions
from morphogen.data.tables import SUFFIXES, Table, read_table
from morphogen.data.tables.cells import plain
from morphogen.data.tables.roles import Chosen, named_columns
from morphogen.data.tables.table import titles_in
from morphogen.errors import MorphogenError, require

_USUAL = {"frames": "file", "sequences": "sequence", "onsets": "sequence"}  # And the key column.


@dataclass
class Tables:
    frames: Table | None = None
    sequences: Table | None = None
    onsets: Table | None = None
    own: Table | None = None  # From --table, unless that is the table of frames.

    @property
    def paths(self) -> list[Path]:
        return [table.path for table in vars(self).values() if table]


def usual_tables(root: Path, files: Sequence[str]) -> dict[str, Path]:
    """frames.csv, sequences.csv and onsets.csv, in any letter case and table format."""
    found = {}
    for name in _USUAL:
        own = [file for file in files if re.fullmatch(rf"{name}\.(csv|tsv|xlsx)", file, re.I)]
        require(len(own) < 2, f"{root} has both {' and '.join(own[:2])}. Keep one.")
        if own:
            found[name] = root / own[0]
    return found


def read_tables(plan: Plan, usual: dict[str, Path], options: ReadOptions) -> Tables:
    tables = Tables()
    own = None
    if options.table:
        own = read_table(own_table(Path(options.table)), options.columns, "file|sequence")
        usual = {n: path for n, path in usual.items() if path.resolve() != own.path.resolve()}
        own = _without_predictions(plan, own, options, is_asked=True)
        setattr(tables, "frames" if "file" in own else "own", own)
    if tables.frames and "frames" in usual:
        plan.note("Tables that --table replaces", [usual.pop("frames").name])
    if tables.frames and "stage" in tables.frames and "onsets" in usual:
        plan.note("Tables that --table replaces", [usual.pop("onsets").name])
    shares = _share_out({} if own else options.columns, list(usual.values()))
    for (name, path), columns in zip(usual.items(), shares, strict=True):
        table = read_table(path, columns, f"sequence|{_USUAL[name]}")
        if _is_all_predicted(table) and not options.use_predicted:
            plan.note("Tables of a model's predictions, not read; see --use-predicted", [path.name])
        elif name == "frames" and "file" not in table:
            raise MorphogenError(
                f"{path} has no column 'file'. Choose one with --column file=NAME. "
                f"Its columns are {', '.join(table.header)}."
            )
        elif name == "onsets" and "file" not in table:
            tables.onsets = table
        else:
            table = _without_predictions(plan, table, options, is_asked=False)
            setattr(tables, name, table if name == "frames" else table.without("file"))
    for table in filter(None, (tables.frames, tables.sequences, tables.own)):
        is_blank_form = "onset" in table
        require(table.rows or is_blank_form, f"{table.path} has a header but no rows.")
    return tables


def own_table(path: Path) -> Path:
    """The file that --table means. A folder stands for the one table in it."""
    if not path.is_dir():
        return path
    inside = [file for file in path.glob("[!.~]*") if file.suffix.lower() in SUFFIXES]
    require(len(inside) == 1, f"{path} is a folder. Give --table the table's file.")
    return inside[0]


def _share_out(columns: Chosen, paths: Sequence[Path]) -> list[Chosen]:
    """Give each --column to the tables that have its title."""
    require(paths or not columns, "--column needs a table. Give one with --table.")
    if len(paths) == 1 or not columns:
        return [columns] * len(paths)
    named = named_columns(columns)
    known = [titles_in(path) for path in paths]
    for title in (title for titles in named.values() for title in titles):
        require(
            any(plain(title) in titles for titles in known),
            f"None of {', '.join(map(str, paths))} has a column '{title}'.",
        )
    shares = [
        {role: [title for title in titles if plain(title) in own] for role, titles in named.items()}
        for own in known
    ]
    return [{role: titles for role, titles in share.items() if titles} for share in shares]


def is_from_version_1(table: Table) -> bool:
    """Its models wrote no column `origin`, but their tables have these."""
    if "origin" in table:
        return False
    is_staged = table.header == ["file", "sequence", "time", "stage", "confidence", "note"]
    has_chances = any(re.fullmatch(r"(.+_)?p_.+", title) for title in table.header)
    return is_staged or (has_chances and table.header[:3] == ["sequence", "grade", "group"])


def _predicted_rows(table: Table) -> list[bool]:
    if is_from_version_1(table):
        return [True] * len(table.rows)
    return [origin.lower() == "predicted" for origin in table.cells("origin")]


def _is_all_predicted(table: Table) -> bool:
    """Rows without an answer may have no origin."""
    origins = {origin.lower() for origin in table.cells("origin")}
    unmarked = (row for row, origin in enumerate(table.cells("origin")) if not origin)
    labels = [table.labels(role) for role in ("stage", "grade", "exclude")]
    has_own_rows = any(column[row] for row in unmarked for column in labels)
    is_marked = origins - {""} == {"predicted"} and not has_own_rows
    return is_marked or is_from_version_1(table)


def _without_predictions(plan: Plan, table: Table, options: ReadOptions, is_asked: bool) -> Table:
    """Blank a model's stages and grades. Naming a table of nothing else does ask for them."""
    predicted = _predicted_rows(table)
    has_onsets = "file" not in table and ("stage" in table or "grade" not in table)
    if not any(predicted) or has_onsets:  # Those know their own origins.
        return table
    table = _without_scores(table)
    if options.use_predicted or (is_asked and _is_all_predicted(table)):
        plan.note("Tables whose labels are a model's predictions", [table.path.name])
        return table
    labels = {*table.roles.get("stage", ()), *table.roles.get("grade", ())}
    rows = [
        ["" if at in labels else cell for at, cell in enumerate(row)] if is_predicted else row
        for row, is_predicted in zip(table.rows, predicted, strict=True)
    ]
    plan.notes.append(
        f"{sum(predicted):,} predicted rows of {table.path.name} are not used as labels. "
        "--use-predicted takes them."
    )
    return replace(table, rows=rows)


def _without_scores(table: Table) -> Table:
    """A grader's ranks and probabilities are no conditions."""
    scores = [
        i for i, title in enumerate(table.header) if re.fullmatch(r"(.+_)?(p_.+|rank)", title)
    ]
    return replace(table, roles=table.roles | {"score": scores}) if scores else table
