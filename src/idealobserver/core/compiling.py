"""Compiled loops. Only the modules that hold such loops import this, and with it numba."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numba.core.event

Function = TypeVar("Function", bound=Callable[..., Any])

_log = logging.getLogger("idealobserver")


def compiled(function: Function) -> Function:
    """Compile a function to serial code that releases the interpreter's lock, and keep it on disk.

    numba sees an edit only in a kernel's own file, so kernels call none from another.
    """
    # Sums may be reordered and fused. The flags that assume no NaN or infinity are left off.
    fast = {"contract", "reassoc", "nsz", "arcp"}
    jit = partial(numba.njit, nogil=True, fastmath=fast, error_model="numpy")
    try:
        return cast("Function", jit(cache=True)(function))
    except RuntimeError:  # neither the installation nor the home folder can be written
        return cast("Function", jit(cache=False)(function))


class _Announcer(numba.core.event.Listener):
    """Says once that the wait is for the compiler. Loading from the cache raises no such event."""

    announced = False

    def on_start(self, event: Any) -> None:
        kernel = event.data["dispatcher"]
        if self.announced or not kernel.py_func.__module__.startswith("idealobserver"):
            return
        self.announced = True
        if kernel.stats.cache_path is None:
            _log.warning("Compiling fast loops. To keep them, set NUMBA_CACHE_DIR to a writable folder.")
        else:
            _log.warning("Compiling fast loops. This takes some seconds, and only the first time.")

    def on_end(self, event: Any) -> None:
        pass


numba.core.event.register("numba:compile", _Announcer())  # type: ignore[no-untyped-call]
