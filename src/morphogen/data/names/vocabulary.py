"""What the parts of a file's name mean. To teach Morphogen a new word, add it here."""

import re
from enum import Enum, auto


class Kind(Enum):
    DATE = auto()  # 2021-03-04
    CLOCK = auto()  # 12-30-00, which without a date before it may also be one
    AGE = auto()  # 24hpf, 00d04h30m, day3
    MILLISECONDS = auto()
    TIME = auto()  # t012
    PART = auto()  # One of several files or folders that a long recording fills.
    SHOT = auto()  # One of several pictures of a day.
    COUNTER = auto()  # IMG_0012: usually time, but it may count specimens.
    NUMBER = auto()  # Bare, or after a word that is not listed.
    SPECIMEN = auto()  # embryo3: usually a specimen, but cameras number frames that way too.
    POSITION = auto()  # well3
    VESSEL = auto()  # plate3
    CHANNEL = auto()
    PLANE = auto()
    SETTING = auto()  # Says nothing about what the picture shows.
    WORD = auto()


# Words that stand before a number.
_LABELS = {
    Kind.AGE: "day days week hour hours hr hpf dpf",
    Kind.TIME: "t tp time timepoint timestep frame frames frm fr sk lo loop cycle",
    Kind.PART: "part chunk",
    Kind.SHOT: "shot",
    Kind.COUNTER: "img image im dsc dscn dscf pic pict picture photo snap snapshot scan run capture"
    " gopr still step",
    Kind.SPECIMEN: "embryo emb egg oocyte fish larva worm colony cell spot plant seed seedling root"
    " leaf fruit pot organoid spheroid specimen sample id",
    Kind.POSITION: "well we pos position po xy site field fld fov scene series tile roi point stage"
    " row col location camera cam",
    Kind.VESSEL: "plate dish slide tray flask vessel vid exp experiment rep replicate batch",
    Kind.CHANNEL: "ch chan channel co wave wavelength",
    Kind.PLANE: "z zs zstep plane slice sl focus",
}
KIND_OF_LABEL = {label: kind for kind, labels in _LABELS.items() for label in labels.split()}

# Single letters mean several things, so the names around them decide.
CHANNEL_LETTERS = ("c", "w")  # Or a column, a colony, a well.
POSITION_LETTERS = ("s", "p", "f", "m", "r")
SIGNED_PLANE_LETTER = "f"  # F-15, F0, F15.
DAY_LETTER = "d"

TRANSMITTED_LIGHT = (
    r"bright[ _-]?field|bf|phase(?:[ _-]?contrast)?|ph|phc|dic|trans(?:mitted|mission)?|tl|dia"
)
_FLUORESCENCE = (
    r"[emst]?[gycrb]fp|dapi|hoechst(?:33\d{3})?|fitc|tritc|cy[2357]|m?cherry|tdtomato|dsred|venus"
    r"|mscarlet|mkate|tx ?red|texas[ _-]?red|(?:af|alexa) ?\d{3}|\d{3} ?nm|fluo(?:rescence)?"
)
COLOURS = r"red|green|blue|orange|yellow|nir"  # Or the colour of a fruit.
CHANNEL_WORDS = f"{TRANSMITTED_LIGHT}|{_FLUORESCENCE}|{COLOURS}"
LASER_LINES = frozenset((405, 445, 458, 470, 488, 514, 532, 555, 561, 568, 594, 633, 640, 647))

# Fields that only their neighbours explain: the text before, the field itself, and its kind.
IN_CONTEXT = (
    (r"--", r"T\d{10}", Kind.MILLISECONDS),  # ACQUIFER
    (r"--", r"(?:PX|PW|IN|TM)\d+|[XYZ]\d{6}", Kind.SETTING),
    (r"r\d\dc\d\df\d\d", r"p\d\d", Kind.PLANE),  # Opera and Operetta
    (r"[A-P]\d\df\d\d", r"d\d", Kind.CHANNEL),  # EVOS and ArrayScan
    (r"^img_", r"\d{9}(?=_.*_\d{3}$)", Kind.TIME),  # Micro-Manager 1.4
    (r"^img_\d{9}_", r".+(?=_\d{3}$)", Kind.CHANNEL),
    (r"^img_\d{9}_.*_", r"\d{3}$", Kind.PLANE),
    (
        r"_",
        r"w\d(?:[\dA-F]{8}-[\dA-F-]{27}|(?!xy\d)[A-Za-z]{2}[A-Za-z\d]*)",
        Kind.CHANNEL,
    ),  # MetaMorph
    (r"DCIM/", r"[1-9]\d\d\w{5}", Kind.PART),  # A camera's card
    (r"(?:^|/)", r"[1-9]\d\d(?:CANON|NIKON|MSDCF|OLYMP|_PANA|_FUJI|GOPRO|APPLE)", Kind.PART),
)

# Pictures that a program made from the frames.
DERIVED = re.compile(
    r"(?<![a-z])(?:masks?|seg|segmentations?|segmented|labels|label(?=[/.])|outlines|flows"
    r"|probabilities|thumbs?|thumbnails?|previews?|overlays?|merged?|composite|montage)(?![a-z])"
    r"|_thumb|\d_(?:gt|st|res|err_seg)/|c\d[+-]\d(?:[+-]\d)*(?:_org)?\.",
    re.IGNORECASE,
)
