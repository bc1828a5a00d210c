"""Find a table's header, and read the rows under it into columns with known roles."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from morphogen.data.options import MAX_FRAMES
from morphogen.data.tables.cells import MISSING, as_label, plain
from morphogen.data.tables.grids import Row, grids, is_workbook
from morphogen.data.tables.roles import Chosen, Roles, find_roles, named_columns
from morphogen.data.times import Times, parse_times, unit_in
from morphogen.errors import MorphogenError, require

ORIGINS = ("placed", "accepted", "predicted", "pending")
_HEADER_SEARCH_ROWS = 50
_TITLES_SHOWN = 20


@dataclass(frozen=True)
class Table:
    """A table's cells as text. Every row is as long as the header."""

    path: Path
    header: list[str]
    rows: list[list[str]]
    lines: list[int]  # Where each row is in the file.
    roles: Roles
    decimal_comma: bool
    caption: str  # Whatever stands above the header.

    def __contains__(self, role: str) -> bool:
        return role in self.roles

    def column(self, position: int) -> list[str]:
        return [row[position] for row in self.rows]

    def titles(self, role: str) -> list[str]:
        return [self.header[position] for position in self.roles.get(role, [])]

    def cells(self, role: str) -> list[str]:
        """A role's cells, blank if no column has it. Several columns for one role are joined."""
        positions = self.roles.get(role, [])
        if len(positions) == 1:
            return self.column(positions[0])
        if not positions:
            return [""] * len(self.rows)
        separator = " " if role == "time" else "_"
        return [separator.join(row[i] for i in positions if row[i]) for row in self.rows]

    def labels(self, role: str) -> list[str]:
        cells = self.cells(role)
        labels = {cell: as_label(cell) for cell in set(cells)}
        return [labels[cell] for cell in cells]

    def times(self, role: str, unit: float | None = None) -> Times:
        """A role's cells as times. Bare numbers are `unit` hours, or else as the title says."""
        title = self.titles(role)[0]
        unit = unit or (unit_in(title) if role == "time" else 1)
        texts = ["" if cell.lower() in MISSING else cell for cell in self.cells(role)]
        return parse_times(texts, f"{self.path}, column '{title}'", unit, self.decimal_comma)

    def where(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"

    def without(self, *roles: str) -> "Table":
        """The same table, in which these roles' columns have no special meaning."""
        kept = {role: found for role, found in self.roles.items() if role not in roles}
        return replace(self, roles=kept)

    def other_columns(self) -> list[int]:
        """The columns that have no role, but hold something."""
        taken = {position for positions in self.roles.values() for position in positions}
        free = (position for position in range(len(self.header)) if position not in taken)
        return [position for position in free if any(row[position] for row in self.rows)]


def read_table(path: Path, chosen: Chosen, needs: str) -> Table:
    """Read a table of frames, sequences or onsets.

    Args:
        path: A CSV, TSV or xlsx file.
        chosen: The user's --column options.
        needs: Roles, such as "file|sequence", of which the header must have one.

    Raises:
        MorphogenError: There is no such header, or the table is malformed.
    """
    named = named_columns(chosen)
    wanted = needs.split("|")
    title = "' or '".join(named.get(role, [role])[0] for role in dict.fromkeys(wanted))
    table = _read(
        path,
        lambda header: find_roles(header, named),
        wanted,
        f"has no column '{title}'. Choose one with --column {wanted[-1]}=NAME.",
    )
    _require_clear_roles(table, named)
    origins = {origin.lower() for origin in table.cells("origin")}
    if "origin" not in named and origins.isdisjoint(ORIGINS):
        return table.without("origin")  # It is where the specimens came from.
    return table


def read_columns(path: Path, titles: Sequence[str]) -> Table:
    """Read any table whose header has one of `titles`, in any letter case and punctuation.

    Each title that is found is a role of the result, so that `cells(title)` gives its column.

    Raises:
        MorphogenError: There is no such header, or the table is malformed.
    """

    def roles_of(header: list[str]) -> Roles:
        found = [plain(title) for title in header]
        return {title: [found.index(plain(title))] for title in titles if plain(title) in found}

    return _read(path, roles_of, titles, f"has no column '{titles[0]}'.")


def titles_in(path: Path) -> set[str]:
    """Every text that could be a column's title, in its plain form."""
    tops = (islice(rows, _HEADER_SEARCH_ROWS) for rows, _ in grids(path))
    return {plain(cell) for top in tops for _, cells in top for cell in cells}


def _read(
    path: Path, roles_of: Callable[[list[str]], Roles], wanted: Sequence[str], complaint: str
) -> Table:
    found = []
    widest: list[str] = []
    for rows, separator in grids(path):
        top = list(islice(rows, _HEADER_SEARCH_ROWS))
        widest = max([widest, *(cells for _, cells in top)], key=len)
        headers = [i for i, (_, cells) in enumerate(top) if roles_of(cells).keys() & set(wanted)]
        if headers:
            # A caption such as "Embryo" may stand above the real header.
            at = max(headers, key=lambda i: (len(roles_of(top[i][1])), len(top[i][1])))
            found.append((top, at, rows, separator))
    require(widest, f"{path} is empty.")
    require(found, f"{path} {complaint} Its columns are {', '.join(widest[:_TITLES_SHOWN])}.")
    require(
        len(found) == 1 or not is_workbook(path),
        f"{path} has {len(found)} sheets with such a table. Keep them in one sheet.",
    )
    headers_found = [top[at][1] for top, at, _, _ in found]
    ranks = [(len(roles_of(header)), len(header)) for header in headers_found]
    top, at, rows, separator = found[ranks.index(max(ranks))]
    header = top[at][1]
    body = _body(path, header, chain(top[at + 1 :], rows))
    return Table(
        path=path,
        header=header,
        rows=[(cells + [""] * len(header))[: len(header)] for _, cells in body],
        lines=[line for line, _ in body],
        roles=roles_of(header),
        decimal_comma=separator == ";",
        caption=" ".join(cell for _, cells in top[:at] for cell in cells),
    )


def _body(path: Path, header: list[str], rows: Iterator[Row]) -> list[Row]:
    body = [row for row in islice(rows, MAX_FRAMES + 1) if row[1] != header]
    require(len(body) <= MAX_FRAMES, f"{path} has more than {MAX_FRAMES:,} rows, the limit.")
    too_long = [row for row in body if len(row[1]) > len(header)]
    if too_long and not is_workbook(path):  # In a sheet, a remark beside a row shifts nothing.
        line, cells = too_long[0]
        raise MorphogenError(
            f"{path}, line {line}: {len(cells)} cells under {len(header)} column titles. "
            "Put quotes around values that hold the separator.",
        )
    return body


def _require_clear_roles(table: Table, named: Mapping[str, Sequence[str]]) -> None:
    titles = [plain(title) for title in table.header]
    for name in chain.from_iterable(named.values()):
        require(
            plain(name) in titles,
            f"{table.path} has no column '{name}'. "
            f"Its columns are {', '.join(table.header[:_TITLES_SHOWN])}.",
        )
    for role in table.roles:
        found = table.titles(role)
        distinct = len(set(map(plain, found))) == len(found)
        may_be_several = role in (*named, "grade") or plain(found[0]) == "date"
        require(
            len(found) == 1 or (distinct and may_be_several),
            f"{table.path} has {len(found)} columns for {role} ({', '.join(found)}). "
            f"Rename one, or choose with --column {role}=NAME.",
        )
