"""Finding the columns that a user names."""

import re
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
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
    held = f"Its columns are {listing(columns, most=20)}." if len(columns) else "It has no columns."
    near = get_close_matches(name, columns, n=1)
    guess = f": perhaps `{near[0]}`" if near else ""
    return InputError(
        f"There is no column `{name}` in {table}. {held} Name the right one with {option(given_as)}{guess}."
    )


def usual_columns(role: str, columns: Iterable[object]) -> list[str]:
    """The columns whose names are usual for a role, whatever their case and punctuation."""
    pattern = _USUAL_NAMES[role]
    return [str(name) for name in columns if re.fullmatch(pattern, re.sub(r"[\W_]", "", folded(str(name))))]
