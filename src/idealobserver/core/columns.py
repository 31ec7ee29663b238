"""Finding the columns that a user names."""

import re
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from itertools import groupby
from unicodedata import normalize

from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.wording import listing

# Patterns for names in lower case and without punctuation.
_USUAL_NAMES = {
    "participant": r"(participant|subject|subj?|observer|monkey|rat)(id|idx|nr)?|(animal|mouse)(id|idx|nr)",
    "level": r".*(level|coherence|contrast|strength).*|(abs|signed)?coh",
    "state": (
        r"(true|signal|stim|stimulus|target)?(state|side|direction|dir|interval|category|class|presence|present)"
        r"|(is|has)?(signal|target)|stim|stimulus|truth|(correct|corr)(response|resp|answer|ans|key|side|choice)"
    ),
    "correct": r"(is|was|.*resp|.*response)?(correct|corr)|accuracy|acc|success|feedback|reward(ed)?",
    "response": r".*(resp|choice|chose|answer|report|button|decision|percept).*|key.*",
    "stimulus": r"stim(ulus)?(type|category|class)?|trialtype|cond(ition)?|state",
    "session": r"ses(s|sion)?(id|idx|nr|num|number)?",
    "block": r"(block|run)(id|idx|nr|num|number)?",
    "trial": r"trial(n|nr|no|num|number|id|idx|index)?",
    # These number trials too, but as often count them. They serve only to recognise a file of samples.
    "trial count": r"(i|n|nr|no|num|number|id|idx|index)(trial|trl)|trials|trl|trialcount(er)?",
    "source": r"(source)?(file|sheet|part)",
    "report": r".*(resp|choice|chose|answer|rating|confidence|key|button).*|rt|conf",
    # These serve only the command that `check` proposes.
    "intensity": r"soa|snr|db|intensity|amplitude|luminance|delta|offset|disparity",
    "practice": r"(is)?(practi[cs]e|training|warmup)(trials?|block)?",
    # What is logged around a trial, and is neither its stimulus nor its response.
    "incidental": (
        r".*(time|onset|duration|latency|started|stopped|prev|expected|required|allowed|mapping|confidence).*"
        r"|.*(?<!repo)rt(ms|s|sec)?|(last|rt\d|mouse|eye|gaze|pupil|err|resid).*"
        r"|.*this(rep|trial)?(n|index)|age"
    ),
}
# Columns of these kinds say whose trial a row is, or when it was. They are hardly ever features.
_BOOKKEEPING = ("participant", "session", "block", "trial")
_MOST_LISTED = 40  # names in a message, which is about five lines


def as_names(names: str | Iterable[str] | None) -> list[str]:
    """Accept one name, several or none."""
    if names is None:
        return []
    return [names] if isinstance(names, str) else [str(name) for name in names]


def folded(name: str) -> str:
    """A name without its case and stray spaces."""
    return normalize("NFC", name).strip().casefold()


def matching(pattern: str, columns: Sequence[str]) -> list[str]:
    """The columns, in their order, that a name or shell pattern means. Exact spelling comes first."""
    if pattern in columns:
        return [column for column in columns if column == pattern]
    for means in _EVER_LOOSER:
        found = [column for column in columns if means(column, pattern)]
        if found:
            return found
    return []


def is_pattern(name: str, columns: Sequence[str]) -> bool:
    """Whether a name has wildcards, and is not just what a column is called."""
    return any(sign in name for sign in "*?[") and folded(name) not in map(folded, columns)


def all_matching(patterns: Iterable[str], columns: Sequence[str]) -> set[str]:
    """The columns that any of these names or patterns means."""
    return {column for pattern in patterns for column in matching(pattern, columns)}


def _with_underscores(name: str) -> str:
    return folded(name).replace(" ", "_")


# The other ways in which a column can be meant. The first that finds any column decides.
_EVER_LOOSER: tuple[Callable[[str, str], bool], ...] = (
    lambda column, pattern: folded(column) == folded(pattern),
    fnmatchcase,
    lambda column, pattern: fnmatchcase(folded(column), folded(pattern)),
    lambda column, pattern: fnmatchcase(_with_underscores(column), _with_underscores(pattern)),
)


def find_column(name: str, columns: Sequence[str], *, table: str, given_as: str) -> str:
    """The one column that a name means. ``given_as`` is the option that gave the name."""
    found = matching(name, columns)
    if not found:
        raise missing_column(name, columns, table=table, given_as=given_as)
    if len(found) > len(set(found)):
        raise InputError(f"In {table}, more than one column is named `{found[0]}`. Rename the others.")
    if len(found) > 1:
        raise InputError(
            f"In {table}, `{name}` could mean any of the columns {listing(found)}. "
            f"Name one exactly with {option(given_as)}, or rename the others."
        )
    return found[0]


def missing_column(name: str, columns: Sequence[str], *, table: str, given_as: str) -> InputError:
    """The error for a name that means no column."""
    held = its_columns(columns)
    near = get_close_matches(name, columns, n=1)
    guess = f": perhaps `{near[0]}`" if near else ""
    return InputError(
        f"There is no column `{name}` in {table}. {held} Name the right one with {option(given_as)}{guess}."
    )


def its_columns(columns: Sequence[str]) -> str:
    """A sentence that names all of a table's columns or none. A part would suggest that it was misread."""
    if not len(columns):
        return "It has no columns."
    names = [f"`{name}`" for name in columns]
    if len(names) > _MOST_LISTED:
        names = []
        for _, alike in groupby(columns, key=lambda name: re.sub(r"\d+", "0", str(name))):
            first, *rest = (f"`{name}`" for name in alike)
            names += [f"{first} to {rest[-1]}"] if len(rest) > 1 else [first, *rest]
    if len(names) > _MOST_LISTED:
        return f"It has {len(columns):,} columns, which `idealobserver check` lists."
    return f"Its columns are {listing(names, quote='', most=_MOST_LISTED)}."


def bookkeeping_columns(columns: Sequence[str]) -> list[str]:
    """The columns whose names are usual for participants, sessions, blocks or the trials' numbers."""
    return [name for role in _BOOKKEEPING for name in usual_columns(role, columns)]


def usual_columns(role: str, columns: Iterable[object]) -> list[str]:
    """The columns whose names are usual for a role, whatever their case and punctuation."""
    pattern = _USUAL_NAMES[role]
    return [str(name) for name in columns if re.fullmatch(pattern, re.sub(r"[\W_]", "", folded(str(name))))]
