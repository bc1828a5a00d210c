"""Pretrained weights: by name from Hugging Face, or from a folder that the user chooses."""

import os
from pathlib import Path
from typing import Any

from torch import nn

from morphogen.errors import MorphogenError
from morphogen.storage import cache_folder

RESNET = "resnet18.a1_in1k"


def local_path(file: str) -> Path:
    return Path(os.environ.get("MORPHOGEN_WEIGHTS") or cache_folder() / "weights") / file


def fetch(repository: str, file: str, local_name: str) -> Path:
    local = local_path(local_name)
    if local.is_file():
        return local
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repository, file)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, file))
    except Exception as error:  # The hub, its HTTP client and the socket each have their own.
        raise MorphogenError(
            f"Could not download https://huggingface.co/{repository}/resolve/main/{file}. "
            f"Fetch it elsewhere and save it as {local} (MORPHOGEN_WEIGHTS chooses the folder)."
        ) from error


def network(name: str, pretrained: bool = True, **options: Any) -> nn.Module:
    """A timm network, frozen and without its classifier unless `num_classes` asks for it."""
    import timm

    if not timm.is_model(name):
        raise MorphogenError(f"timm has no network called {name}.")
    options = {"num_classes": 0, **options}
    if not pretrained:
        return timm.create_model(name, **options).eval().requires_grad_(False)
    if "." not in name:
        name += f".{getattr(timm.models.get_pretrained_cfg(name), 'tag', '')}"
    file = fetch(f"timm/{name}", "model.safetensors", f"{name}.safetensors")
    # `custom_load` describes a network's original file, and timm's own copy is never like that.
    source = {"file": str(file), "custom_load": False}
    try:
        created = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=source, **options)
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise MorphogenError(f"Could not load {name} from {file}: {reason}") from error
    return created.eval().requires_grad_(False)
