"""The names that the code of a fix imports. They keep this path, since that code is in users' programs."""

from trynext.advice.evaluate.fixes.correcting import CorrectingModel, QuickBlend
from trynext.advice.evaluate.fixes.corrections import (
    Cascade,
    ClassThresholds,
    HandOver,
    Recalibration,
    Relabelling,
    Rescaling,
    SecondBlend,
    Threshold,
)
from trynext.advice.evaluate.fixes.step import Fixer
from trynext.advice.evaluate.forms import Form
from trynext.analyses.mismatch.repairs import Fill, Recode, Rescale

__all__ = [
    "Cascade",
    "ClassThresholds",
    "CorrectingModel",
    "Fill",
    "Fixer",
    "Form",
    "HandOver",
    "QuickBlend",
    "Recalibration",
    "Recode",
    "Relabelling",
    "Rescale",
    "Rescaling",
    "SecondBlend",
    "Threshold",
]
