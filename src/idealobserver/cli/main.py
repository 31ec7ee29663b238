"""The ``idealobserver`` command. Verbs import the numerical libraries only when they run."""

import re
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter

from idealobserver.cli.keywords import flags
from idealobserver.cli.running import out_folder, protect_inputs
from idealobserver.cli.start_up import collect_garbage_seldom, load_quickly
from idealobserver.core.errors import InputError
from idealobserver.core.options import command_line
from idealobserver.core.version import __version__

# An argument, or the value in `--flag='x'`, that is quoted as a whole. `'a' == x or x == 'b'` is not.
_SINGLE_QUOTED = re.compile(r"\A(--[\w-]+=)?'([^']*)'\Z")

# The first word of each verb, and the module of ``cli`` that declares it under that name.
_MODULES = {
    "credit": "credit",
    "template": "template",
    "fuse": "fuse",
    "threshold": "threshold",
    "dots": "motion.dots",
    "energy": "motion.energy",
    "decode": "decode",
    "searchlight": "searchlight",
    "check": "check",
    "fetch": "fetch",
    "demo": "demo",
    "reproduce": "reproduce",
}


def application(first_words: Iterable[str] = _MODULES) -> App:
    """The command line with the verbs that begin so, by default all. Declaring their options takes time."""
    app = App(
        name="idealobserver",
        help="What information does a task offer, and what did the observer use?",
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for word in first_words:
        app.command(getattr(import_module(f"idealobserver.cli.{_MODULES[word]}"), word))
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a verb. Bad input exits with 2 and one message."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # Windows gives a pipe its code page, which lacks δ
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    owns_process = arguments is None
    if arguments is None:
        arguments = sys.argv[1:]
        collect_garbage_seldom()
    words = [_SINGLE_QUOTED.sub(r"\1\2", each) for each in arguments]  # cmd.exe leaves such quotes
    try:
        _run(words, owns_process=owns_process)
    except (InputError, CycloptsError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("Error: This machine has too little memory for that. Use a part of the input.", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:  # the reader of our output, such as `head`, has had enough
        sys.stdout = None
    except OSError as error:
        print(f"Error: Could not use `{error.filename}`: {error.strerror}. Check the path.", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)  # as a shell reports SIGINT: 128 plus its number


def _run(arguments: Sequence[str], *, owns_process: bool) -> None:
    names_a_verb = arguments and arguments[0] in _MODULES
    app = application(arguments[:1] if names_a_verb else _MODULES)
    command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
    bound.apply_defaults()
    verb = next((each for each in verbs(app).values() if each.default_command is command), None)
    if verb is None:  # help, or the version
        command(*bound.args, **bound.kwargs)
        return
    if owns_process:
        load_quickly(will_draw=out_folder(bound.arguments.values()) is not None)
    with command_line(flags(verb)):
        protect_inputs(bound.arguments.values())
        command(*bound.args, **bound.kwargs)


def verbs(parent: App) -> dict[str, App]:
    """Every verb by its words, such as ``"credit"`` and ``"dots make"``."""
    found = {}
    for name in parent:
        if name.startswith("-"):  # --help and --version are commands too
            continue
        if parent[name].default_command is not None:
            found[name] = parent[name]
        else:
            found |= {f"{name} {word}": verb for word, verb in verbs(parent[name]).items()}
    return found
