"""Which files Morphogen can open, by how their names end."""

PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")
TIFFS = (".tif", ".tiff", ".btf")
VIDEOS = (".mp4", ".avi", ".mov", ".mkv", ".m4v", ".webm")
ARRAYS = (".npy", ".npz")
VENDOR = (".nd2", ".czi", ".lif")
ZARR = ".zarr"
MEDIA = (*PICTURES, ".gif", *TIFFS, *VIDEOS, *ARRAYS, *VENDOR, ZARR)
FOREIGN = (".heic", ".dng", ".cr2", ".nef", ".lsm", ".oib", ".vsi", ".h5", ".jp2", ".wmv", ".stk")

# Files without pixels, which say how the TIFF files beside them form recordings.
OME_COMPANION = ".companion.ome"
MICRO_MANAGER_METADATA = "metadata.txt"


def is_index(file: str) -> bool:
    name = file.rpartition("/")[2].lower()
    return name.endswith(OME_COMPANION) or name == MICRO_MANAGER_METADATA


def without_suffix(file: str) -> str:
    """The path without .png, .ome.tif and the like."""
    head, dot, suffix = file.rpartition(".")
    if not dot or "/" in suffix:
        return file
    return head[:-4] if head.lower().endswith(".ome") else head
