"""Texts or images as the vectors of a frozen pretrained network."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from trynext.data.convert import to_texts
from trynext.data.frames import Features
from trynext.display.words import listing
from trynext.errors import InputError
from trynext.models import embedding_networks as networks
from trynext.models.base import FrameTransformer
from trynext.models.embedding_cache import VectorTable, tables_of, vectors_of
from trynext.models.embedding_networks import NetworkVersion
from trynext.pipelines.parts import Estimator, parts


class Embedding(FrameTransformer):
    """Turn texts, or the paths of images, into vectors with a pretrained encoder. It needs the `pretrained` extra.

    The encoder is not trained, and is not saved with the model. Each column's vectors are centered, and scaled to a
    mean squared length of one, as TF-IDF rows have, so that one penalty suits every encoder. An empty cell gives zeros.

    Parameters
    ----------
    model : str
        A name on Hugging Face, which is downloaded if it is not in that library's cache, or a folder. It must have
        safetensors weights. Code in its repository is never run.
    revision : str, optional
        A commit, branch or tag; or for a folder, the digest that `revision_` gave. By default the latest.
    columns : sequence of column names, optional
        The columns to encode. By default all. The others are left out.
    images : bool, default False
        Whether the cells are paths of image files.
    cache_only : bool, default False
        Take `model` only from the Hugging Face cache. `load_model` sets this, unless you trust the encoder's name.

    Attributes
    ----------
    model_, revision_ : str
        The encoder that `fit` found, and which `transform` insists on.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from trynext.models import Embedding
    >>> model = make_pipeline(Embedding("intfloat/e5-small-v2"), LogisticRegression())
    >>> model.fit(["a joy", "a bore"], ["good", "bad"]).predict(["delightful"]).tolist()  # doctest: +SKIP
    ['good']
    """

    def __init__(
        self,
        model: str,
        revision: str | None = None,
        columns: Sequence[Any] | None = None,
        images: bool = False,
        cache_only: bool = False,
    ) -> None:
        self.model = model
        self.revision = revision
        self.columns = columns
        self.images = images
        self.cache_only = cache_only

    def fit(self, X: Features, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Features, y: Any = None, **_: Any) -> np.ndarray:
        frame = self._training_frame(X)
        self.inputs_ = frame.columns.tolist()
        self.columns_ = self.columns_of(frame)
        self.model_, self.revision_ = self.checkpoint()
        blocks = [self._vectors(frame[name]) for name in self.columns_]
        if empty := [name for name, (_, vectors) in zip(self.columns_, blocks, strict=True) if not len(vectors)]:
            raise InputError(f"There is nothing to encode in the column {listing(empty)}: every cell is empty.")
        self.centers_ = np.array([vectors.mean(axis=0) for _, vectors in blocks])
        self.scales_ = np.array([np.sqrt(vectors.var(axis=0).sum()) or 1.0 for _, vectors in blocks])
        return self._joined(blocks)

    def transform(self, X: Features) -> np.ndarray:
        frame = self._new_frame(X)
        if not (hasattr(X, "columns") and hasattr(self, "feature_names_in_")) and frame.shape[1] == len(self.inputs_):
            frame = frame.set_axis(self.inputs_, axis=1)
        _check_columns(frame, self.columns_)
        return self._joined([self._vectors(frame[name]) for name in self.columns_])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        places = range(self.centers_.shape[1])
        return np.array([f"{name} embedding {place}" for name in self.columns_ for place in places], dtype=object)

    def columns_of(self, frame: pd.DataFrame) -> list[Any]:
        """The names of the columns that it would encode."""
        named = [self.columns] if isinstance(self.columns, str) else self.columns
        _check_columns(frame, names := list(frame.columns if named is None else named))
        return names

    def checkpoint(self) -> NetworkVersion:
        """The version that a fit would use. If this process has its vectors, the encoder's files are not needed."""
        given = NetworkVersion(str(self.model), self.revision or "")
        return given if tables_of(given) else networks.find(given.name, self.revision, self.cache_only)[0]

    def precompute(self, cells: pd.Series) -> list[VectorTable]:
        """Encode these cells. While the result is held, no fit or prediction with this encoder encodes them again."""
        return self._look_up(cells, self.checkpoint())[2]

    def _look_up(self, cells: pd.Series, checkpoint: NetworkVersion) -> tuple[np.ndarray, Any, list[VectorTable]]:
        def network() -> networks.Network:
            return networks.load(*networks.find(*checkpoint, self.cache_only), self.images)

        items = to_texts(cells).tolist()
        present = np.array([bool(item.strip()) for item in items], dtype=bool)
        return present, *vectors_of([item for item in items if item.strip()], checkpoint, self.images, network)

    def _vectors(self, cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Which cells are not empty, and the vectors of those."""
        present, vectors, _ = self._look_up(cells, NetworkVersion(self.model_, self.revision_))
        return present, np.array(vectors, dtype=float)

    def _joined(self, blocks: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        rows, width = len(blocks[0][0]), self.centers_.shape[1]
        joined = np.zeros((rows, len(blocks), width))
        for place, (present, vectors) in enumerate(blocks):
            joined[present, place] = (vectors.reshape(-1, width) - self.centers_[place]) / self.scales_[place]
        return joined.reshape(rows, len(blocks) * width)


def _check_columns(frame: pd.DataFrame, names: list[Any]) -> None:
    if missing := [name for name in names if name not in frame.columns]:
        raise InputError(f"The encoder needs the column {listing(missing)}, which these rows lack. Add it.")


def embeddings_in(estimator: Estimator) -> list[Embedding]:
    return [part for part in parts(estimator) if isinstance(part, Embedding)]


def encoding_seconds(estimator: Estimator) -> float:
    """What its encoders took for one row. Trials look their vectors up, so their own times leave this out."""
    columns = {
        NetworkVersion(each.model, each.revision or ""): len(each.columns or [0]) for each in embeddings_in(estimator)
    }
    # The quickest table is that of the most rows, where starting the network counts least.
    return sum(count * min((each.seconds for each in tables_of(used)), default=0) for used, count in columns.items())
