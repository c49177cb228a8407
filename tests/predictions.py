"""Plain predictions as the analyses take them, read as `evaluate` reads them."""

from trynext.advice.evaluate.inputs import read_inputs
from trynext.advice.evaluate.sources import Source


def predicted_rows(y, predictions, X=None, **options):
    return read_inputs(Source("predictions", given=predictions), X, y, options).rows
