"""The libraries that only some formats need."""

from importlib import import_module
from typing import Any

from idealobserver.core.errors import InputError

# Each module's name at pip. Older versions of mat-io fail with today's SciPy.
REQUIREMENTS = {"av": "av", "matio": '"mat-io>=1.0.2"', "pyarrow": "pyarrow", "pyreadstat": "pyreadstat"}


def optional(module: str, needed_by: str) -> Any:
    """Import a library, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        requirement = REQUIREMENTS[module.split(".")[0]]
        raise InputError(
            f"{needed_by} need another library. Install it with `pip install {requirement}`."
        ) from error
