"""The way that every verb runs: guard the inputs, analyse, save, and print the summary."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import is_dataclass
from pathlib import Path

import idealobserver as ido
from idealobserver.cli.options import ClusterOptions, RunOptions
from idealobserver.core.errors import IdealObserverWarning, InputError
from idealobserver.core.folder import checked, real_path
from idealobserver.core.options import option
from idealobserver.io.paths import expanded, split_name


def run(analysis: "Callable[[], ido.Result]", options: RunOptions, *, stimuli: bool = False) -> None:
    """Run the analysis and print its summary. With a folder, also save it there with its report."""
    if options.out is None:
        print(analysis())
        return
    with checked(options.out, for_stimuli=stimuli), ido.progress(), warnings.catch_warnings():
        warnings.simplefilter("ignore", IdealObserverWarning)  # the summary lists them
        with ExitStack() as stack:
            if isinstance(options, ClusterOptions) and options.cluster is not None:
                stack.enter_context(ido.cluster(options.cluster))
            result = analysis()
        with _tidy_termination():
            report = ido.save_report(result, options.out)
    print(f"{result}\n\nReport: {report}")


@contextmanager
def _tidy_termination() -> Iterator[None]:
    """Let a scheduler's SIGTERM undo a save, as Ctrl-C does. Long numerical loops would only delay it."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # no other gets signals
            usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, usual)
        yield


def out_folder(arguments: Iterable[object]) -> Path | None:
    """Where a verb with these arguments saves its result, if anywhere."""
    return next(each.out for each in arguments if isinstance(each, RunOptions))


def protect_inputs(arguments: Iterable[object]) -> None:
    """Refuse a folder whose earlier result, which would be replaced, is among a verb's arguments."""
    arguments = list(arguments)
    out = out_folder(arguments)
    if out is None:
        return
    folder = real_path(out)
    for typed in _paths(arguments):
        files = expanded(typed) if isinstance(typed, Path) else [typed]
        for file in files:
            path = real_path(split_name(file)[0])
            if folder in (path, path.parent):
                raise InputError(
                    f"`{typed}` is an input, and lies in `{out}`. Name a new or empty folder for the "
                    f"result ({option('out')})."
                )


def _paths(value: object) -> Iterator[Path | str]:
    """Whatever in an argument may name an input. Some options take a file or a column, and so are text."""
    if isinstance(value, Path) or (isinstance(value, str) and "/" in value.replace(os.sep, "/")):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _paths(item)
    elif is_dataclass(value):
        yield from _paths([item for name, item in vars(value).items() if name != "out"])
