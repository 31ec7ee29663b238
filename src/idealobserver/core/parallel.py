"""All parallel work, and its progress bars."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from idealobserver.core.errors import InputError

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_bars: ContextVar["Progress | None"] = ContextVar("bars", default=None)


@contextmanager
def progress() -> Iterator[None]:
    """Show progress bars for the work done in this block, in a terminal or a notebook.

    Examples
    --------
    >>> import idealobserver as ido
    >>> with ido.progress():
    ...     pass
    """
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    hidden = not (console.is_terminal or console.is_jupyter)
    with Progress(console=console, transient=True, disable=hidden, redirect_stdout=False) as bars:
        token = _bars.set(bars)
        try:
            yield
        finally:
            _bars.reset(token)


@contextmanager
def stage(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Hold a bar, if bars are shown, and give the call that advances it. Without a total it pulses."""
    bars = _bars.get()
    if bars is None:
        yield lambda: None
        return
    task = bars.add_task(description, total=total)
    try:
        yield lambda: bars.advance(task)
    finally:
        bars.remove_task(task)


def run_each(
    work: Callable[[Item], Answer], items: Sequence[Item], *, jobs: int = 1, description: str
) -> list[Answer]:
    """Apply ``work`` to every item, and return the answers in the items' order.

    Workers are threads, unless the caller has chosen a joblib backend. Each has one BLAS thread, so
    sums are taken in the same order, and give the same bits, for any number of workers.
    """
    if not isinstance(jobs, Integral) or jobs == 0:
        raise InputError(f"`jobs` is {jobs!r}. Give a number of workers, or -1 for one a core.")
    answers = []
    with stage(description, len(items)) as advance, _one_blas_thread():
        pool = joblib.Parallel(jobs if len(items) > 1 else 1, prefer="threads", return_as="generator")
        for answer in pool(joblib.delayed(_run_one)(work, item) for item in items):
            answers.append(answer)
            advance()
    return answers


def _run_one(work: Callable[[Item], Answer], item: Item) -> Answer:
    with _one_blas_thread():
        return work(item)


def _one_blas_thread() -> Any:
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()
