"""The four stages as one pipeline, which can be saved and loaded."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from trynext import InputError

from .classify import classify
from .detect import Detector
from .network import Network
from .spell import Speller, Word
from .split import split

# Raise this when the features change, since networks trained on the old ones would misread the new.
FORMAT = "photo_ocr 1"
_NETWORKS = ("finder", "placer", "cutter", "classifier")


@dataclass
class Reader:
    detector: Detector
    cutter: Network
    classifier: Network
    words: list[str]

    def __post_init__(self) -> None:
        self.stages: dict[str, Callable[[Any], Any]] = {
            "detect": self.detector,
            "split": partial(split, self.cutter, self.classifier),
            "classify": partial(classify, self.classifier),
            "spell": Speller(self.words),
        }

    def read(self, pixels: np.ndarray) -> list[Word]:
        value: Any = pixels
        for stage in self.stages.values():
            value = stage(value)
        return value

    def save(self, path: Path) -> None:
        networks = [self.detector.finder, self.detector.placer, self.cutter, self.classifier]
        layers: dict[str, Any] = {
            f"{name} {depth}": layer
            for name, network in zip(_NETWORKS, networks, strict=True)
            for depth, layer in enumerate(network.layers)
        }
        np.savez(path, format=FORMAT, words=np.frombuffer(" ".join(self.words).encode(), dtype=np.uint8), **layers)

    @classmethod
    def load(cls, path: Path) -> "Reader":
        refusal = f"{path} is not a model of this version of photo_ocr. Make one with `train`."
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
                arrays = dict(saved)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Run `train`, or give --model.") from error
        except (ValueError, BadZipFile) as error:
            raise InputError(refusal) from error
        if str(arrays.get("format")) != FORMAT:
            raise InputError(refusal)
        finder, placer, cutter, classifier = (
            Network([layer for key, layer in arrays.items() if key.startswith(name)]) for name in _NETWORKS
        )
        return cls(Detector(finder, placer), cutter, classifier, arrays["words"].tobytes().decode().split())
