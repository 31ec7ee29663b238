"""Savings on a command's start and exit, for a process that is ours and ends with its verb."""

import atexit
import gc
import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

# Loading the libraries makes some 300,000 objects that live to the end. Python's default is to search for
# garbage after every 700, which takes a sixth of a small command's time.
_OBJECTS_BETWEEN_COLLECTIONS = 500_000
# SciPy copies all of NumPy's names, and so loads these subpackages. No verb uses them.
_SELDOM_USED = ("f2py", "testing")


def collect_garbage_seldom() -> None:
    """Spare the searches for garbage while libraries load, and the last one at exit."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # the system takes the memory back sooner than Python can sort it


def load_quickly(*, will_draw: bool) -> None:
    """Load the libraries without the parts that no verb uses. Call it before anything else loads them."""
    _defer_numpy_tools()
    if will_draw:
        from idealobserver.reporting.report import skip_matplotlib_help

        skip_matplotlib_help()


def _defer_numpy_tools() -> None:
    """Load NumPy, but its tools for Fortran and for tests only when something in them is used."""
    import numpy as np

    for name in _SELDOM_USED:
        if f"numpy.{name}" in sys.modules:
            continue
        spec = find_spec(f"numpy.{name}")
        if spec is None or spec.loader is None:
            continue
        spec.loader = LazyLoader(spec.loader)
        module = module_from_spec(spec)
        sys.modules[spec.name] = module
        spec.loader.exec_module(module)
        setattr(np, name, module)
