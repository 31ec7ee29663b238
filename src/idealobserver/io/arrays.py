"""Reading an array from a file."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from idealobserver.core.errors import InputError


def map_array(path: Path) -> NDArray[Any]:
    """A .npy file of numbers. It is read as it is used, and a header that claims too much is refused."""
    try:
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except OSError as error:
        raise InputError(f"Could not open `{path}`: {error.strerror}. Check the path.") from error
    except (ValueError, EOFError) as error:
        raise InputError(
            f"`{path.name}` is not a whole array of numbers ({error}). Save it again with `numpy.save`."
        ) from error
