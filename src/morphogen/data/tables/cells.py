"""The text of one cell or title, without the differences that mean nothing."""

import re
import unicodedata

_TYPED_BLANKS = ("", "na", "n/a", "nan", "null", "-", "?", "–", "—")
_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!")
MISSING = frozenset((*_TYPED_BLANKS, *_SPREADSHEET_ERRORS))

FORMULA = re.compile(r"'*[=+\-@\t\r]")
_WHOLE_NUMBER = re.compile(r"(\d+)[.,]0+")


def tidy(text: str) -> str:
    """Without the differences that nobody sees: kinds of space, and ways to encode a letter."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", " ").split())


def as_label(cell: str) -> str:
    """Blank for the usual marks of a missing value; 2.0 is the label 2."""
    if cell.lower() in MISSING:
        return ""
    whole = _WHOLE_NUMBER.fullmatch(cell)
    return whole[1] if whole else cell


def plain(title: str) -> str:
    """A title's words in lower case: "Time_(min)" is "time min"."""
    return " ".join(re.findall(r"[^\W_]+", title.casefold()))
