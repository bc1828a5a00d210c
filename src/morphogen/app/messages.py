"""What the page and the server say to each other, as JSON."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from morphogen.app.full_model import Progress
from morphogen.app.marks import Mark, Marks

Status = Literal["unfinished", "open", "done", "excluded"]


class Message(Struct, rename="camel", frozen=True):
    pass


class Edit(Message, frozen=True):
    """Only what changes, so that one tab never takes back what another did."""

    marks: dict[str, Mark | None] = {}
    grade: str | None = None
    exclude: bool | None = None
    proposed: bool = False  # Whether a proposal was in view.


class Names(Message, frozen=True):
    stages: list[str]
    grades: list[str]


class Entry(Message, frozen=True):
    """One line of the list of sequences."""

    index: int
    name: str
    status: Status
    grade: str
    uncertainty: float | None


class Review(Message, frozen=True):
    """How one proposal fared."""

    name: str
    onsets: int
    corrected: int


class ModelState(Message, frozen=True):
    looked_at: int
    learnt_from: int
    is_learning: bool
    is_idle: bool
    error: str


class Overview(Message, frozen=True):
    """`sequences` are in the order in which to label them."""

    version: str
    title: str
    table: str
    unit: str
    synthetic: bool
    full_size: bool  # Whether frames come from the source yet.
    stages: Sequence[str]
    grades: Sequence[str]
    sequences: Sequence[Entry]
    reviews: Sequence[Review]
    model: ModelState
    training: Progress
    can_undo: bool
    can_redo: bool


class Detail(Message, frozen=True):
    """The sequence that is open."""

    index: int
    name: str
    facts: dict[str, str]
    times: Sequence[float]
    change: Sequence[float]
    lasting_change: Sequence[float] | None
    marks: Marks
    proposal: Sequence[int | None] | None
    grade: str
    excluded: bool


class View(Message, frozen=True):
    overview: Overview
    sequence: Detail
