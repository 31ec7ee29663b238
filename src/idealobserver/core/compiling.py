"""Compiled loops. Only the modules that hold such loops import this, and with it numba."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numba.core.event

Function = TypeVar("Function", bound=Callable[..., Any])

_log = logging.getLogger("idealobserver")


def compiled(function: Function) -> Function:
    """Compile a function to serial code that releases the interpreter's lock, and keep it on disk.

    numba sees an edit only in a kernel's own file, so kernels call none from another.
    """
    fast = {"contract", "reassoc", "nsz", "arcp"}
    return cast("Function", numba.njit(cache=True, nogil=True, fastmath=fast, error_model="numpy")(function))


class _Announcer(numba.core.event.Listener):
    """Says once that the wait is for the compiler. Loading from the cache raises no such event."""

    announced = False

    def on_start(self, event: Any) -> None:
        if not self.announced and event.data["dispatcher"].py_func.__module__.startswith("idealobserver"):
            self.announced = True
            _log.warning("Compiling fast loops. This takes some seconds, and only the first time.")

    def on_end(self, event: Any) -> None:
        pass


numba.core.event.register("numba:compile", _Announcer())  # type: ignore[no-untyped-call]
