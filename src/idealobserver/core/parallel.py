"""All parallel work, and its progress bars."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from threadpoolctl import ThreadpoolController

from idealobserver.core.errors import InputError
from idealobserver.core.options import command_line, current_flags, option

if TYPE_CHECKING:
    from rich.progress import Progress

# None is one worker, or as many as the caller has set with `joblib.parallel_config`.
Jobs: TypeAlias = int | None
Item = TypeVar("Item")
Answer = TypeVar("Answer")

_bars: ContextVar["Progress | None"] = ContextVar("bars", default=None)


@contextmanager
def progress() -> Iterator[None]:
    """Show progress bars for the work done in this block, in a terminal or a notebook.

    Examples
    --------
    >>> import idealobserver as ido
    >>> trials = ido.simulate(ido.cues.GaussianTask([1, 0]), ido.LinearObserver([1, 0]), n_trials=200)
    >>> with ido.progress():
    ...     result = ido.information(trials)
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
    work: Callable[[Item], Answer],
    items: Iterable[Item],
    *,
    total: int | None = None,
    jobs: Jobs = 1,
    description: str,
    in_processes: bool = False,
) -> list[Answer]:
    """Apply ``work`` to every item, and return the answers in the items' order.

    Workers are threads, or ``in_processes``, unless the caller has chosen a joblib backend. Each has one BLAS
    thread, so sums are taken in the same order, and give the same bits, for any number of workers. A worker
    is sent ``work`` and its one item. Given their ``total``, items are made only as workers become free.
    """
    if jobs is not None and (not isinstance(jobs, Integral) or jobs == 0):
        raise InputError(f"{option('jobs')} is {jobs!r}. Give a number of workers, or -1 for one a core.")
    if jobs is None and "joblib" not in sys.modules:  # so nobody has set workers, and it need not be loaded
        jobs = 1
    if total is None:
        items = list(items)
        total = len(items)
    answers = []
    with stage(description, total) as advance, _one_blas_thread():
        stays_here = jobs == 1 or total < 2
        arriving = map(work, items) if stays_here else _from_workers(work, items, jobs, in_processes)
        for answer in arriving:
            answers.append(answer)
            advance()
    return answers


def fill_in_threads(fill: Callable[[Item], None], parts: Iterable[Item], jobs: Jobs) -> None:
    """Call ``fill`` on each part of some shared arrays. Such work stays on this machine, and has no bar."""
    if jobs is None or jobs == 1:
        for part in parts:
            fill(part)
        return
    import joblib

    n_threads = jobs if jobs > 0 else max(joblib.cpu_count() + 1 + jobs, 1)
    with ThreadPoolExecutor(n_threads) as pool:
        # Each gets our context, and with it NumPy's settings for errors.
        for done in [pool.submit(copy_context().run, fill, part) for part in parts]:
            done.result()


def _from_workers(
    work: Callable[[Item], Answer], items: Iterable[Item], jobs: Jobs, in_processes: bool
) -> Iterator[Answer]:
    import joblib  # slow to import, and a single analysis needs no workers

    prefer = "processes" if in_processes else "threads"
    pool = joblib.Parallel(jobs, prefer=prefer, batch_size=1, return_as="generator")
    yield from pool(joblib.delayed(_run_one)(_Task(work, item)) for item in items)


class _Task:
    """Work with its item.

    joblib's dask backend hands large arguments straight to a worker, and they die with it. It passes over
    what cannot be weakly referenced, as this cannot, so the scheduler keeps a copy and can run it again.
    """

    __slots__ = ("flags", "item", "work")

    def __init__(self, work: Callable[[Any], Any], item: object) -> None:
        self.work = work
        self.item = item
        self.flags = current_flags()  # so that a worker words its messages as we would


def _run_one(task: _Task) -> Any:
    with _one_blas_thread(), command_line(task.flags):
        return task.work(task.item)


def _one_blas_thread() -> Any:
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()
