"""Shifted and mirrored copies of the training images."""

from collections.abc import Iterator
from dataclasses import replace

from trynext.advice.search.remedy import FOR_THE_OPTIMIZER, Remedy
from trynext.advice.search.view import SearchView
from trynext.data.images import image_columns
from trynext.models.columns import Columns
from trynext.models.pixels import AugmentedImages
from trynext.pipelines.parts import Estimator, split

_SHIFTED_COPIES = 2


def distorted_copies(search: SearchView) -> Iterator[Remedy]:
    """For the user's model, and for the best of another family: a line gains little from them, and a kernel much."""
    if search.problem.album is None:
        return
    rivals = search.leaders(lambda remedy: remedy.rival and _reads_pixels(search, remedy.estimator))
    own = search.base_remedy(*FOR_THE_OPTIMIZER, "regularize_more", "regularize_less")
    bases = [own] * _reads_pixels(search, own.estimator) + [each.remedy for each in rivals[:1] if each.gain.value > 0]
    for base in bases:
        for topic, words, settings in (
            ("shifted images", f"add {_SHIFTED_COPIES} shifted copies of each image", ("shift", _SHIFTED_COPIES)),
            ("mirrored images", "add a mirrored copy of each image", ("flip", 1)),
        ):
            estimator = AugmentedImages(base.estimator, *settings, random_state=search.problem.seed)  # type: ignore[arg-type]
            if base.rival:
                yield replace(base.then(words, estimator, topic=f"{base.topic} on {topic}"), includes=(topic,))
            else:
                yield base.then(words, estimator, kind="augment", topic=topic)


def _reads_pixels(search: SearchView, estimator: Estimator) -> bool:
    """Only `Columns` can read a distorted copy, which has no file."""
    first = next((step for _, step in split(estimator)[0]), None)
    return isinstance(first, Columns) and any(name not in first.ignore for name in image_columns(search.problem.frame))
