"""Lists, counts and numbers as messages and summaries write them."""

import re
import shlex
from collections.abc import Iterable
from typing import Any

_PLAIN_WORD = re.compile(r"[\w./:=+,-]+")
# What sh or PowerShell acts on even between double quotes. bash leaves the `!` of `!=` alone.
_LIVE_IN_QUOTES = re.compile(r'[$`"“”„]|!(?![= ])|\\(\\|$)')


def listing(items: Iterable[object], *, quote: str = "`", most: int = 12) -> str:
    """Write items as prose, and count those past the first few.

    Examples
    --------
    >>> listing(["a", "b", "c"])
    '`a`, `b` and `c`'
    """
    words = [f"{quote}{item}{quote}" for item in items]
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int, noun: str) -> str:
    """Write a number with its noun, as in ``1 trial`` or ``2,000 trials``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(word: str) -> str:
    """One word of a command, as it can be pasted into cmd.exe, PowerShell and sh alike.

    A word with ``$``, a backtick or a double quote has no such form. It gets single quotes, which cmd.exe
    does not know: there it arrives whole only if it has no spaces.

    Examples
    --------
    >>> print(quoted("choice"), quoted("band_*"), quoted("side != 'far'"), quoted("$x"))
    choice "band_*" "side != 'far'" '$x'
    """
    if _PLAIN_WORD.fullmatch(word):
        return word
    if _LIVE_IN_QUOTES.search(word):
        return shlex.quote(word)
    return f'"{word}"'


def p_text(p: float, *, named: bool = False) -> str:
    """Write a p-value, alone or as in ``p = 0.012``."""
    if p <= 0.001:
        return "p ≤ 0.001" if named else "≤ 0.001"
    return f"p = {p:.3f}" if named else f"{p:.3f}"


def span(values: Any, form: str = ".1%") -> str:
    """The least and the greatest of some numbers, in prose."""
    least = format(min(values), form)
    greatest = format(max(values), form)
    return least if least == greatest else f"{least} to {greatest}"
