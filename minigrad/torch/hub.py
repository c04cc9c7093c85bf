"""`torch.hub`: published weights, kept in the folder where PyTorch keeps them."""

import os
import re
import sys
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

from ..tools import files
from . import early_checkpoints
from .downloading import fetch

__all__ = ["download_url_to_file", "get_dir", "load", "load_state_dict_from_url", "set_dir"]

# A file is named after the start of its SHA-256 hash, as in resnet18-f37072fd.pth.
HASH_IN_NAME = re.compile(r"-([0-9a-f]+)\.")

_chosen_dir: str | None = None


def get_dir() -> str:
    """The folder for downloads: the one given to `set_dir`, or else $TORCH_HOME/hub."""
    home = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "torch")
    home = os.environ.get("TORCH_HOME") or home
    return _chosen_dir or os.path.join(os.path.expanduser(home), "hub")


def set_dir(d: str | os.PathLike[str]) -> None:
    global _chosen_dir
    _chosen_dir = os.path.expanduser(d)


def download_url_to_file(
    url: str, dst: str | os.PathLike[str], hash_prefix: str | None = None, progress: bool = True
) -> None:
    fetch(url, Path(dst).expanduser(), "sha256", hash_prefix, progress)


def load_state_dict_from_url(
    url: str, model_dir: Any = None, map_location: Any = None, progress: bool = True,
    check_hash: bool = False, file_name: str | None = None, weights_only: bool = True,
) -> Any:  # fmt: skip
    """Read a checkpoint from the cache, and download it first if it is not there."""
    folder = Path(get_dir(), "checkpoints") if model_dir is None else Path(model_dir).expanduser()
    path = folder / (file_name or Path(urlparse(url).path).name)
    if not path.exists():
        named = HASH_IN_NAME.search(path.name) if check_hash else None
        print(f'Downloading: "{url}" to {path}', file=sys.stderr)
        download_url_to_file(url, path, named[1] if named else None, progress)
    if early_checkpoints.is_early(path):
        return early_checkpoints.read(path, map_location)
    try:
        return files.load(path, map_location, weights_only=weights_only)
    except RuntimeError as error:
        raise RuntimeError(f"{error}. To download it again, delete it") from error


def load(
    repo_or_dir: str, model: str, *args: Any, source: str = "github", trust_repo: Any = None,
    force_reload: bool = False, verbose: bool = True, skip_validation: bool = False, **kwargs: Any,
) -> Any:  # fmt: skip
    """A model of "pytorch/vision", built by minigrad's own torchvision. No code is downloaded."""
    if source != "github" or str(repo_or_dir).partition(":")[0] != "pytorch/vision":
        raise NotImplementedError(f"minigrad's hub.load has only pytorch/vision, not {repo_or_dir}")
    models = import_module(f"{__package__}.vision.models")  # which imports this module
    return getattr(models, model)(*args, **kwargs)
