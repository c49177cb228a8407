"""The flag that stands for each keyword of the Python calls, for messages that tell the user what to type."""

import shlex

# Any other keyword is its own flag, with hyphens for underscores.
_RENAMED = {
    "alphas": "alpha",
    "candidates": "try",
    "client": "scheduler",
    "cv": "folds",
    "groups": "group",
    "n_jobs": "jobs",
    "parts": "part",
    "random_state": "seed",
    "sample_weight": "weight",
    "train_sizes": "sizes",
    "y": "target",
}


def as_flag(name: str, value: object = None) -> str:
    """False gives `--no-FLAG`, and a list repeats the flag for each of its values."""
    if name == "rating" and value is False:
        return "--unrated"
    flag = _RENAMED.get(name, name.replace("_", "-"))
    if value is None or isinstance(value, bool):
        return f"--no-{flag}" if value is False else f"--{flag}"
    values = value if isinstance(value, list | tuple) else [value]
    return " ".join(f"--{flag} {shlex.quote(str(each))}" for each in values)
