"""How a message names an option: ``--max-conflict`` on the command line, and ``max_conflict`` in Python."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

# The flag of `some_name` is `--some-name`, but for these.
_FLAGS = {
    "direction_deg": "--direction",
    "folder": "--out",
    "n_permutations": "--permutations",
    "n_resamples": "--resamples",
    "state_map": "--map",
}

_on_command_line = ContextVar("on_command_line", default=False)


def on_command_line() -> bool:
    """Whether the user typed a command, and did not call a function."""
    return _on_command_line.get()


@contextmanager
def command_line(typed: bool = True) -> Iterator[None]:
    """Name options by their flags in the messages that are made in this block."""
    token = _on_command_line.set(typed)
    try:
        yield
    finally:
        _on_command_line.reset(token)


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
    """
    if not on_command_line():
        return f"`{name}`" if value is None else f"`{name}={value!r}`"
    flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
    if value is None or value is True:
        return f"`{flag}`"
    if value is False:
        return f"`--no-{flag.removeprefix('--')}`"
    return f"`{flag} {_as_typed(value)}`"


def _as_typed(value: object, separator: str = " ") -> str:
    if isinstance(value, Mapping):
        return " ".join(f"{key}={_as_typed(item, ',')}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return separator.join(map(str, value))
    return str(value)
