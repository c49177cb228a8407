"""The real tables that benchmarks run on. docs/benchmarks.md says where they come from."""

import argparse
from pathlib import Path

import pandas as pd

import trynext

# Thresholds are set on the first list. Figures are reported on the second.
TUNING = ["titanic", "telco_churn", "caravan", "breast_cancer", "phoneme", "letters", "ames", "insurance", "abalone"]
HELD_OUT = [
    "adult",
    "german_credit",
    "attrition",
    "parkinson_speech",
    "spambase",
    "magic",
    "mammography",
    "california_housing",
    "diamonds",
    "concrete",
    "white_wine",
]


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    return parser


def table(data: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """A table's columns and target, without the rows that have no target."""
    target = pd.read_csv(data / "tables" / "catalog.csv", index_col="file").loc[f"{name}.csv", "target"]
    frame = trynext.read_table(data / "tables" / f"{name}.csv").dropna(subset=target).reset_index(drop=True)
    return frame.drop(columns=target), frame[target]
