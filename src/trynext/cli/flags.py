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
    "random_state": "seed",
    "sample_weight": "weight",
}


def as_flag(name: str, value: object = None) -> str:
    flag = _RENAMED.get(name, name.replace("_", "-"))
    if value is None or isinstance(value, bool):
        return f"--no-{flag}" if value is False else f"--{flag}"
    values = value if isinstance(value, list) else [value]
    return " ".join(f"--{flag} {shlex.quote(str(each))}" for each in values)
