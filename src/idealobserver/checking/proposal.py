"""The analysis that `check` proposes for a table. It proposes none rather than a doubtful one."""

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.checking.recognising import CLEAR_Z, MOST_LOST, Candidates, is_tame, trend
from idealobserver.core.arrays import Floats
from idealobserver.core.columns import folded, usual_columns
from idealobserver.core.labels import combined, encode, label_key
from idealobserver.core.options import as_typed, on_command_line, option
from idealobserver.core.wording import counted, listing
from idealobserver.io.labels import MOST_CODES
from idealobserver.io.long_files import repeated_trial_numbers
from idealobserver.io.tables.cells import Table
from idealobserver.io.tables.reading import Source

_FUNCTIONS = {"credit": "ido.credit", "threshold": "ido.threshold", "fuse": "ido.cues.fuse"}
_MOST_CUES = 6  # as in `fuse`
_FEWEST_LEVELS = 3  # a curve has a threshold and a slope
_FEWEST_TRIALS_PER_FEATURE = 10  # the usual rule for a binary regression


@dataclass
class _Plan:
    """The keywords of an analysis so far, what was taken for each, and the roles that have no column."""

    columns: Candidates
    keywords: dict[str, Any] = field(default_factory=dict)
    where: dict[str, list[Any]] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    lines: list[str] = field(default_factory=list)
    unfilled: dict[str, str] = field(default_factory=dict)

    def take(self, keyword: str, role: str, value: str | list[str], remark: str = "") -> None:
        names = [value] if isinstance(value, str) else value
        self.keywords[keyword] = value
        self.used.update(names)
        self.lines.append(f"Taken as {role}: {listing(names)}. {remark}".rstrip())

    def only(self, keyword: str, names: list[str], wanted: str) -> str | None:
        """The one candidate for a role. With none or several, the role is unfilled."""
        if len(names) == 1:
            return names[0]
        self.unfilled[keyword] = f"it could be any of {listing(names, most=4)}" if names else wanted
        return None


@dataclass(frozen=True)
class _Outcome:
    """A column of responses or of correctness, as 1, 0 or NaN. Only responses have labels."""

    name: str
    values: Floats
    labels: list[Any] = field(default_factory=list)


def proposal(table: Table, described: pd.DataFrame, source: Source, reading: dict[str, Any]) -> str:
    """What was taken for each role, which roles are unfilled, and last any command or call.

    ``reading`` holds any ``derive``, ``where`` and ``position`` that made the table, and that it must repeat.
    """
    plan = _Plan(Candidates(table, described))
    response = _response(plan)
    verb = None
    if _rows_are_trials(plan, response) and _knows_participants(plan) and _without_practice(plan):
        verb = _verb(plan, response)

    if verb is None:
        lines = [f"Taken as the response: `{response.name}`."] if response else []
        lines += plan.lines
        lines += [f"Not filled: {option(keyword)}, since {why}." for keyword, why in plan.unfilled.items()]
        return "\n".join([*lines, "No analysis is proposed. Name the columns yourself."])

    if verb == "credit" and "state" in plan.unfilled:
        plan.lines.append(f"Not filled: {option('state')}, since {plan.unfilled['state']}.")
    _note_pooling(plan)
    keywords = reading | plan.keywords
    if plan.where and "where" in reading:
        given = reading["where"] if isinstance(reading["where"], list | tuple) else [reading["where"]]
        keywords["where"] = [*given, plan.where]
    elif plan.where:
        keywords["where"] = plan.where
    typed = _command(verb, source, keywords) if on_command_line() else _call(verb, source, keywords)
    return "\n".join([*plan.lines, "If that is right, run:", typed])


def _verb(plan: _Plan, response: _Outcome | None) -> str | None:
    """The first analysis that the table suits, from the layout that says most to the one that says least."""
    if response and _cues(plan, response):
        return "fuse"
    if response and _numbered_features(plan, response):
        return "credit"
    if _level(plan, response):
        return None if "chance" in plan.unfilled else "threshold"
    if response and "features" not in plan.unfilled and _signed_features(plan, response):
        return "credit"
    return None


def _response(plan: _Plan) -> _Outcome | None:
    columns = plan.columns
    named = columns.responses()
    choices = columns.choices(named)
    wanted = "no column that varies has a usual name, such as `response` or `choice`"
    if named:
        wanted = (
            f"there are more than two values in {listing(named, most=3)}. For ratings, several choices, "
            f"measurements or angles, see {option('response_type')}"
        )
    name = plan.only("response", list(choices), wanted)
    if name is None:
        return None
    if folded(name) == "answer" and columns.scores() and not columns.named("state"):
        plan.unfilled["response"] = f"`{name}` could be the answer that was given, or the right one"
        return None
    codes, labels = choices[name]
    if not all(is_tame(str(label).lstrip("-")) for label in labels):
        plan.unfilled["response"] = f"the labels of `{name}` cannot be typed alike in every shell"
        return None
    return _Outcome(name, np.where(codes < 0, np.nan, codes), labels)


def _take_response(plan: _Plan, response: _Outcome, remark: str = "", *, positive: Any = None) -> None:
    plan.take("response", "the response", response.name, remark)
    if positive == response.labels[0]:  # by default it is the later
        plan.keywords["positive"] = positive
    _without_strays(plan, response)


def _without_strays(plan: _Plan, response: _Outcome) -> None:
    n_others = np.sum(plan.columns.labels(response.name).codes >= 0) - np.isfinite(response.values).sum()
    if n_others:
        plan.where[response.name] = response.labels
        plan.lines.append(f"Left out: {counted(n_others, 'trial')} with rare values of `{response.name}`.")


def _rows_are_trials(plan: _Plan, response: _Outcome | None) -> bool:
    """False for a file with one row per sample."""
    outcomes = [response.values] if response else plan.columns.scores().values()
    for values in outcomes:
        if column := repeated_trial_numbers(plan.columns.table.cells, encode(values).codes):
            plan.unfilled["position"] = (
                f"rows that share a number in `{column}` are samples of one trial. Check again with the "
                "columns that tell them apart"
            )
            return False
    return True


def _knows_participants(plan: _Plan) -> bool:
    """The analyses find the participants themselves, unless several columns disagree."""
    cells = plan.columns.table.cells
    names = [name for name in usual_columns("participant", cells) if np.any(cells[name].notna())]
    if len(set(names)) == len(names):
        groupings = {combined(len(cells), cells[name]).tobytes() for name in names}
        if len(groupings) <= 1:
            return True
    plan.only("participant", names, "")
    return False


def _without_practice(plan: _Plan) -> bool:
    """Leave out the rows that are marked as practice. False if it is unclear which they are."""
    columns = plan.columns
    for name in columns.few_valued:
        labels = columns.table.encoded(name).labels
        if usual_columns("practice", [name]):
            kept = [label for label in labels if label_key(label) in (0, "no", "n")]
        elif practice := usual_columns("practice", labels):
            kept = [label for label in labels if label not in practice]
        else:
            continue
        if not kept or not all(map(is_tame, kept)):
            plan.unfilled["where"] = f"`{name}` seems to mark practice, which should be left out"
            return False
        plan.where[name] = kept
        plan.lines.append(f"Taken to mark practice, which is left out: `{name}`.")
    return True


def _cues(plan: _Plan, response: _Outcome) -> bool:
    columns = plan.columns
    cues = columns.cues(response.values)
    if not 2 <= len(cues) <= _MOST_CUES:
        plan.unfilled["cues"] = "no columns are empty in turn, as `fuse` needs"
        return False
    plan.take("cues", "the cues, in one unit", cues, f"If they conflict much, see {option('max_conflict')}.")
    _take_response(plan, response)
    # The prediction holds at one reliability at a time.
    levels = [name for name in usual_columns("level", columns.few_valued) if name not in cues]
    if levels:
        plan.take("by", "the cues' reliability", levels)
    return True


def _numbered_features(plan: _Plan, response: _Outcome) -> bool:
    series = plan.columns.series()
    if not series:
        return False
    stem, *others = sorted(series, reverse=True)  # `second` before `first`
    is_pair = others == [stem.replace("second", "first")] and len(set(map(len, series.values()))) == 1
    if others and not is_pair:
        plan.only("features", [f"{each}*" for each in series], "")
        return False
    names = [name for own in series.values() for name in own]
    if not _can_be_weighed(plan, response, names):
        return False

    plan.used.update(names)
    plan.take("features", "the features", plan.columns.pattern(stem, series[stem]))
    if is_pair:
        plan.take("versus", "the other interval", plan.columns.pattern(others[0], series[others[0]]))
        second = response.labels[0 if "first" in folded(response.name) else 1]
        _take_response(plan, response, f"`{second}` is taken to mean the second interval.", positive=second)
    else:
        _take_response(plan, response)
    _take_state(plan, response)
    return True


def _signed_features(plan: _Plan, response: _Outcome) -> bool:
    columns = plan.columns
    names = columns.signed()
    # To leave out a feature would bias the weights of those that go with it.
    measured = [name for name in columns.numeric if name in names or name not in columns.few_valued]
    if len(names) < 2 or names != measured:
        plan.unfilled["features"] = "no columns form a series, such as `band_1`, `band_2`, `band_3`"
        if measured:
            plan.unfilled["features"] += f". The measurements are {listing(measured, most=5)}"
        return False
    if not _can_be_weighed(plan, response, names):
        return False
    plan.take("features", "the features", names, "They are the only measurements, and have both signs.")
    _take_response(plan, response)
    _take_state(plan, response)
    return True


def _can_be_weighed(plan: _Plan, response: _Outcome, features: list[str]) -> bool:
    answered = np.isfinite(response.values)
    complete = answered.copy()
    for name in features:
        complete &= np.isfinite(plan.columns.numbers(name))
    named = listing(features, most=2)
    if complete.sum() < (1 - MOST_LOST) * answered.sum():
        plan.unfilled["features"] = f"many trials lack some of {named}. For samples, see {option('count')}"
    elif complete.sum() < _FEWEST_TRIALS_PER_FEATURE * len(features):
        plan.unfilled["features"] = f"the trials are too few for {named}. For pixels, see `template`"
    return "features" not in plan.unfilled


def _take_state(plan: _Plan, response: _Outcome) -> None:
    wanted = "no usual column has the responses' labels. Ideal weights and efficiencies need it"
    if name := plan.only("state", _states_like(plan.columns, response.labels), wanted):
        plan.take("state", "the true state", name)


def _states_like(columns: Candidates, responses: list[Any]) -> list[str]:
    """The usual columns of states that hold just these labels."""
    keys = set(map(label_key, responses))
    named = columns.named("state", but=["incidental"])
    return [name for name in named if set(map(label_key, columns.labels(name).labels)) == keys]


def _level(plan: _Plan, response: _Outcome | None) -> bool:
    columns = plan.columns
    scores = columns.scores()
    correct = plan.only("correct", list(scores), "no column of right and wrong has a usual name")
    outcomes = []
    if correct is not None:
        outcomes.append(_Outcome(correct, scores[correct]))
    if response is not None:
        outcomes.append(response)
    signed = columns.signed() if response else []

    # For each level, the outcome that follows it most clearly. Responses may fall, but accuracy must rise.
    followed: dict[str, tuple[float, _Outcome]] = {}
    for name in columns.named("level") + columns.named("intensity"):
        if name not in columns.numeric or columns.n_distinct[name] < _FEWEST_LEVELS:
            continue
        if len(signed) > 1 and name in signed and columns.n_distinct[name] > MOST_CODES:
            continue  # one feature among several
        clearest: float = CLEAR_Z
        for outcome in outcomes:
            z = trend(columns.numbers(name), outcome.values)
            strength = abs(z) if outcome.labels else z
            if strength > clearest:
                clearest = strength
                followed[name] = z, outcome
    wanted = "neither accuracy nor a response follows a column with a usual name, such as `contrast`"
    level = plan.only("level", list(followed), wanted)
    if level is None:
        return False

    z, outcome = followed[level]
    plan.take("level", "the level", level)
    if outcome.labels:
        rising = outcome.labels[1 if z > 0 else 0]
        _take_response(plan, outcome, f"The share of `{rising}` rises with the level.", positive=rising)
    else:
        _take_correct(plan, outcome, response, columns.numbers(level))
    return True


def _take_correct(plan: _Plan, correct: _Outcome, response: _Outcome | None, levels: Floats) -> None:
    """Take the column of correctness, and the guess rate that the number of alternatives gives."""
    columns = plan.columns
    plan.take("correct", "right or wrong", correct.name)
    plan.used.update(columns.named("state"))
    n_alternatives = 2
    if response:
        _without_strays(plan, response)
    else:
        for name in columns.responses():
            keys = columns.labels(name).labels
            if len(keys) > 2 and _states_like(columns, keys):
                n_alternatives = len(keys)
            elif len(keys) > 2:
                plan.unfilled["chance"] = f"`{name}` has {len(keys):,} values, which may be the alternatives"

    chance = 1 / n_alternatives
    known = np.isfinite(levels) & np.isfinite(correct.values)
    hardest = correct.values[known & (levels <= np.quantile(levels[known], 0.25))]
    if hardest.mean() < chance - CLEAR_Z * np.sqrt(chance * (1 - chance) / len(hardest)):
        plan.unfilled["chance"] = f"only {hardest.mean():.0%} are right at the lowest levels"
    if "chance" not in plan.unfilled:
        plan.lines.append(f"Taken as the guess rate: 1 in {n_alternatives}. If not, give {option('chance')}.")
    if n_alternatives > 2:
        plan.keywords["chance"] = round(chance, 4)


def _note_pooling(plan: _Plan) -> None:
    known = plan.columns.bookkeeping | plan.used | set(plan.where) | set(plan.columns.named("response"))
    if pooled := [name for name in plan.columns.few_valued if name not in known]:
        plan.lines.append(f"Pooled over: {listing(pooled, most=5)}. Name any conditions with {option('by')}.")


def _command(verb: str, source: Any, keywords: dict[str, Any]) -> str:
    files = source if isinstance(source, list | tuple) else [source]
    words = ["idealobserver", verb, as_typed([os.fspath(file).replace(os.sep, "/") for file in files])]
    words += [f"--{keyword} {as_typed(value)}" for keyword, value in keywords.items()]
    return " ".join(words)


def _call(verb: str, source: Source, keywords: dict[str, Any]) -> str:
    if isinstance(source, pd.DataFrame):
        table = "table"
    elif isinstance(source, str | os.PathLike):
        table = repr(os.fspath(source))
    else:
        table = repr([os.fspath(file) for file in source])
    arguments = [table, *(f"{keyword}={value!r}" for keyword, value in keywords.items())]
    return f"{_FUNCTIONS[verb]}({', '.join(arguments)})"
