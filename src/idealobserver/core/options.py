"""How a message names an option: ``--max-conflict`` on the command line, and ``max_conflict`` in Python."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from idealobserver.core.wording import quoted

_BY_RULE: Mapping[str, str] = {}
# On the command line, the flag that the running verb declares for each keyword. In Python, None.
_flags: ContextVar[Mapping[str, str] | None] = ContextVar("flags", default=None)


def on_command_line() -> bool:
    """Whether the user typed a command, and did not call a function."""
    return _flags.get() is not None


def current_flags() -> Mapping[str, str] | None:
    """What a worker must hand to `command_line` to word its messages as we would here."""
    return _flags.get()


@contextmanager
def command_line(flags: Mapping[str, str] | None = _BY_RULE) -> Iterator[None]:
    """Name options by their flags in the messages that are made in this block.

    Parameters
    ----------
    flags : mapping of keyword to flag, or None
        A verb's own spellings, which come from its declarations in ``cli``. Any other keyword ``some_name``
        is ``--some-name``. With None, options are named as in Python.
    """
    token = _flags.set(flags)
    try:
        yield
    finally:
        _flags.reset(token)


def option(name: str, value: object = None) -> str:
    """An option, perhaps with a value, in backticks and as this user would type it.

    Call it when the message is made. A module's constant is made before it is known who will read it.

    Examples
    --------
    >>> print(option("max_conflict"), option("variance", "constant"), option("where", {"key": ["L", "R"]}))
    `max_conflict` `variance='constant'` `where={'key': ['L', 'R']}`
    >>> with command_line():
    ...     print(option("max_conflict"), option("unit_gain", True), option("where", {"key": ["L", "R"]}))
    `--max-conflict` `--unit-gain` `--where key=L,R`
    >>> with command_line({"n_permutations": "--permutations"}):
    ...     print(option("n_permutations", 99))
    `--permutations 99`
    """
    flags = _flags.get()
    if flags is None:
        return f"`{name}`" if value is None else f"`{name}={value!r}`"
    flag = flags.get(name, "--" + name.replace("_", "-"))
    if value is None or value is True:
        return f"`{flag}`"
    if value is False:
        opposite = flags.get(f"no_{name}", f"--no-{flag.removeprefix('--')}")
        return f"`{opposite}`"
    return f"`{flag} {as_typed(value)}`"


def as_typed(value: object) -> str:
    """An option's value as the words of a command."""
    if isinstance(value, Mapping):
        return as_typed([f"{key}={','.join(map(str, _items(item)))}" for key, item in value.items()])
    words = [as_typed(each) if isinstance(each, Mapping) else quoted(str(each)) for each in _items(value)]
    return " ".join(words)


def _items(value: object) -> Sequence[object]:
    return value if isinstance(value, list | tuple) else [value]
