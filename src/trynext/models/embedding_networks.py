"""Finds, downloads and runs pretrained networks. It is the only module that imports PyTorch, and only when needed.

No code from a model's repository runs: only settings, vocabularies and safetensors weights are downloaded, and they are
loaded into the libraries' own classes.
"""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from trynext.data.images import open_image
from trynext.errors import InputError, described
from trynext.keywords import keyword

INSTALL = 'pip install ".[pretrained]"'
_FILES = ["*.json", "*.txt", "*.model", "*.safetensors"]
_OTHER_FORMATS = ["onnx/*", "openvino/*"]
_DIGEST_DIGITS = 16
_REVISION = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")
_PINNED = re.compile(rf"[0-9a-f]{{40}}|[0-9a-f]{{{_DIGEST_DIGITS}}}")
# Twice the side that most networks take, so that a large photo need not be decoded whole.
_IMAGE_SIDE = 448
_SAFELY: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
# A model's settings could otherwise name an attention kernel, which is code that transformers would download.
_WEIGHTS: dict[str, Any] = {"use_safetensors": True, "attn_implementation": "eager", "dtype": "float32"}

Network: TypeAlias = Callable[[Sequence[str]], np.ndarray]


class NetworkVersion(NamedTuple):
    """One version of a network: a name on the Hub and its commit, or a folder's absolute path and its files' digest."""

    name: str
    revision: str


def is_installed() -> bool:
    return find_spec("sentence_transformers") is not None


def is_pinned(revision: str | None) -> bool:
    """Whether it is a commit or a folder's digest, which unlike a branch always stands for the same weights."""
    return bool(_PINNED.fullmatch(str(revision)))


def find(model: str, revision: str | None = None, cache_only: bool = False) -> tuple[NetworkVersion, Path]:
    """The version that `model` and `revision` stand for, and the folder that has its files."""
    if not is_installed():
        raise InputError(
            f"A pretrained encoder needs sentence-transformers and PyTorch. In your clone of trynext, run: {INSTALL}"
        )
    # The empty name would be the current folder.
    if cache_only or not (model and (folder := Path(model).expanduser()).is_dir()):
        folder = _snapshot(model, revision, cache_only)
        return NetworkVersion(model, folder.name), folder
    folder = folder.resolve()
    if not any((folder / name).is_file() for name in ("config.json", "modules.json")):
        raise InputError(f"{folder} has no config.json. Give a folder that save_pretrained wrote.")
    files = sorted(file for pattern in _FILES for file in folder.rglob(pattern) if _is_visible(file, folder))
    digest = _digest(tuple((file, file.stat().st_mtime_ns, file.stat().st_size) for file in files))
    if revision not in (None, digest):
        raise InputError(
            f"The encoder in {folder} has changed since this model was made, so its vectors would mean something else. "
            "Restore its files, or make the model again."
        )
    return NetworkVersion(str(folder), digest), folder


def _is_visible(file: Path, folder: Path) -> bool:
    return file.is_file() and not any(part.startswith(".") for part in file.relative_to(folder).parts)


@cache
def _digest(files: tuple[tuple[Path, int, int], ...]) -> str:
    """Each file comes with its time and size, so that a changed one is read again."""
    whole = hashlib.sha256()
    for file, *_ in files:
        with file.open("rb") as opened:
            whole.update(hashlib.file_digest(opened, "sha256").digest())
    return whole.hexdigest()[:_DIGEST_DIGITS]


def _snapshot(name: str, revision: str | None, cache_only: bool) -> Path:
    from huggingface_hub import snapshot_download

    def fetch(offline: bool) -> Path:
        patterns: dict[str, Any] = {"allow_patterns": _FILES, "ignore_patterns": _OTHER_FORMATS}
        return Path(snapshot_download(name, revision=revision, local_files_only=offline, **patterns))

    # The cache follows a revision as a path, and a model file may have chosen it.
    if revision is not None and not _REVISION.fullmatch(revision):
        raise InputError(f'The revision "{revision}" of {name} is not a commit, a branch or a tag.')
    # A commit never changes, so a cached one needs no connection.
    if cache_only or is_pinned(revision):
        with suppress(OSError, ValueError):
            return fetch(offline=True)
    if cache_only:
        raise InputError(
            f"The model needs the encoder {name}, which is not in the Hugging Face cache. To allow its download, "
            f"load the model with {keyword('trust', [name])}."
        )
    try:
        return fetch(offline=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f'The encoder "{name}" is not a folder, and could not be downloaded from Hugging Face. {described(error)} '
            "Check the name and the connection."
        ) from error


def takes_images(folder: Path) -> bool:
    return (folder / "preprocessor_config.json").is_file()


@lru_cache(maxsize=2)
def load(checkpoint: NetworkVersion, folder: Path, images: bool) -> Network:
    """A function from texts or image paths to their vectors. It runs on a GPU if there is one."""
    try:
        with _quietly():
            return _for_images(folder) if images else _for_texts(folder)
    except (OSError, ValueError, ImportError) as error:
        raise InputError(
            f"Cannot load {checkpoint.name} as an encoder of {'images' if images else 'texts'}. {described(error)} "
            "It must have safetensors weights, and need no code of its own."
        ) from error


def _for_texts(folder: Path) -> Network:
    from sentence_transformers import SentenceTransformer

    network = SentenceTransformer(str(folder), model_kwargs=dict(_WEIGHTS), **_SAFELY)
    return lambda texts: network.encode(list(texts), show_progress_bar=False)


def _for_images(folder: Path) -> Network:
    import torch
    from sentence_transformers.util import get_device_name
    from transformers import AutoModel
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    # Pillow resizes alike on every machine, with or without torchvision.
    processor = AutoImageProcessor.from_pretrained(folder, backend="pil", **_SAFELY)
    whole, device = AutoModel.from_pretrained(folder, **_WEIGHTS, **_SAFELY), get_device_name()
    network = getattr(whole, "vision_model", whole).to(device).eval()

    def encode(paths: Sequence[str]) -> np.ndarray:
        pixels = [
            processor(images=open_image(path, at_least=_IMAGE_SIDE), return_tensors="pt")["pixel_values"]
            for path in paths
        ]
        with torch.inference_mode():
            states = network(pixel_values=torch.cat(pixels).to(device)).last_hidden_state
        # A convolutional network's map is averaged. A transformer gives its class token and the mean of the others.
        pooled = states.mean((2, 3)) if states.ndim == 4 else torch.cat([states[:, 0], states[:, 1:].mean(1)], 1)
        return pooled.cpu().numpy()

    return encode


@contextmanager
def _quietly() -> Iterator[None]:
    """Without transformers' bar for loading weights, and its table of the unused ones, such as a classifier's."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
