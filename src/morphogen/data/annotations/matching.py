"""Find the files and sequences that a table means, however their names were typed."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from morphogen.data.formats.suffixes import MEDIA, without_suffix
from morphogen.data.layouts.plan import Plan, PlannedSequence, natural
from morphogen.data.tables import Table, tidy
from morphogen.errors import require


def _folded(name: str) -> str:
    return tidy(name).casefold()


def _bare(name: str) -> str:
    folded = _folded(name)
    return without_suffix(folded) if folded.endswith(MEDIA) else folded


def _last(name: str) -> str:
    return _bare(name).rpartition("/")[2]


def _unpadded(name: str) -> str:
    """Spreadsheets turn 007 into 7, and people write A1 for A01 and embryo 1 for embryo_1."""
    return " ".join(
        part.lstrip("0") or "0" for part in re.findall(r"\d+|[^\W\d_]+|\+", _last(name))
    )


class Lookup:
    """Finds a name as it was typed, by ever looser keys, but never picks between candidates."""

    def __init__(self, names: Iterable[str], keys: Sequence[Callable[[str], str]]) -> None:
        self.names = set(names)
        self.keys = keys
        self.indexes: dict[int, dict[str, list[str]]] = {}

    def find(self, typed: str, where: str) -> str | None:
        if typed in self.names:
            return typed
        for level, key in enumerate(self.keys):
            if level not in self.indexes:
                self.indexes[level] = defaultdict(list)
                for name in sorted(self.names):
                    self.indexes[level][key(name)].append(name)
            found = self.indexes[level].get(key(typed))
            if found:
                require(len(found) == 1, f"{where}: '{typed}' could be {' or '.join(found[:2])}.")
                return found[0]
        return None


def locate_files(plan: Plan, table: Table, media: Sequence[str]) -> list[str | None]:
    """For each row, its file: relative to the plan's root, or absolute if it lies elsewhere."""
    by_path = Lookup(media, [_folded, _bare])
    by_name = Lookup(media, [_last])

    def locate(typed: str, where: str) -> str | None:
        found = by_path.find(typed, where) or _on_disk(plan, table.path.parent, typed)
        # A path from another computer ends with ours; a bare name may lie in any subfolder.
        parts = typed.split("/")
        for start in range(1, len(parts)):
            found = found or by_path.find("/".join(parts[start:]), where)
        return found or (by_name.find(typed, where) if len(parts) == 1 else None)

    cells = table.cells("file")
    files = [
        cell if cell in by_path.names else locate(_with_slashes(cell), table.where(row))
        for row, cell in enumerate(cells)
    ]
    require(
        any(files), f"None of the files in {table.path}, such as '{cells[0]}', is in {plan.root}."
    )
    return files


def _with_slashes(cell: str) -> str:
    return cell.replace("\\", "/").removeprefix("./")


def _on_disk(plan: Plan, table_folder: Path, typed: str) -> str | None:
    beside = [path for path in (plan.root / typed, table_folder / typed) if path.is_file()]
    if not beside:
        return None
    path = beside[0].resolve()
    if path.is_relative_to(plan.root.resolve()):
        return path.relative_to(plan.root.resolve()).as_posix()
    plan.outside_files.append(path)
    return path.as_posix()


def match_sequences(typed: Sequence[str], names: Sequence[str], where: str) -> dict[str, str]:
    """The sequence's name for each name in a table that has one. An exact row outranks a loose one.

    Raises:
        MorphogenError: A typed name fits two sequences. The message starts with `where`.
    """
    lookup = Lookup(names, [_folded, _bare, _last, _unpadded])
    exact = set(typed) & set(names)
    found = {}
    for name in dict.fromkeys(filter(None, typed)):
        match = lookup.find(_with_slashes(name), where)
        if match and (match == name or match not in exact):
            found[name] = match
    return found


def locate_sequences(
    plan: Plan, path: Path, typed: Sequence[str], lists_all: bool
) -> list[PlannedSequence | None]:
    """For each row, its sequence. With `lists_all`, sequences that have no row are named."""
    sequences = {sequence.name: sequence for sequence in plan.sequences}
    matches = match_sequences(typed, list(sequences), str(path))
    found = {name: sequences[match] for name, match in matches.items()}
    if lists_all and typed:
        require(
            found,
            f"No sequence in {path}, such as '{typed[0]}', is in {plan.root}. "
            f"Its sequences have names such as '{plan.sequences[0].name}'.",
        )
    unknown = dict.fromkeys(name or "(blank)" for name in typed if name not in found)
    plan.note(f"Rows of {path.name} without frames", list(unknown))
    if lists_all:
        unlisted = set(sequences) - {sequence.name for sequence in found.values()}
        plan.note(f"Sequences that {path.name} does not list", natural(unlisted))
    return [found.get(name) for name in typed]
