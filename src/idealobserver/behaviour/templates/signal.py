"""The signal in the stimuli, where the user did not say what it was. It would pass for a template."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from idealobserver.behaviour.design import with_context
from idealobserver.behaviour.levels import taken_as_level, with_level
from idealobserver.behaviour.responses.types import ResponseType
from idealobserver.behaviour.templates.design import stratified
from idealobserver.behaviour.templates.noise import Noise
from idealobserver.behaviour.templates.reading import from_correctness
from idealobserver.behaviour.templates.signal_tests import follows, holds_signal
from idealobserver.core.arrays import Ints, Labels
from idealobserver.core.columns import as_names, matching, usual_columns
from idealobserver.core.errors import InputError
from idealobserver.core.grouping import usable
from idealobserver.core.labels import Coded, combined, decode, encode, label_key, matches
from idealobserver.core.options import option
from idealobserver.core.trials import Trials, empty_cell
from idealobserver.core.wording import listing
from idealobserver.io.features import as_numbers
from idealobserver.io.labels import SCORES, is_missing
from idealobserver.stats.dependence import are_consecutive
from idealobserver.stats.design import FEWEST_TRIALS

# A column with more labels than this holds measurements, or numbers the stimuli.
_MOST_STATES = 12
# Responses and true values with more labels than a choice can have are numbers, and are put in bins.
_MOST_CLASSES = 50


class _Candidate(NamedTuple):
    """A column, and the state that it gives each trial. ``scored`` ones hold correctness."""

    column: str
    states: Labels
    scored: bool = False


def with_signal(trials: Trials, *, apart: Sequence[str], control: str | Sequence[str] | None) -> Trials:
    """Give trials without a state the one that their stimuli follow, if any, and then their level.

    Raises `InputError` if that leaves a signal in the stimuli.

    Parameters
    ----------
    trials : Trials
    apart : sequence of str
        The conditions within which stimuli will be centred anyway.
    control : str or sequence of str, or None
        Those that will be held constant, and so may account for a signal too.
    """
    if len(trials) < 2 * FEWEST_TRIALS:
        return with_level(trials, used=apart)
    taken = {*apart, *trials.names, *(trials.source.get(role) for role in ("response", "state", "level"))}
    columns = [name for name in trials.table.columns if isinstance(name, str)]
    taken |= {name for pattern in as_names(control) for name in matching(pattern, columns)}
    columns = [name for name in columns if name not in taken]
    if trials.state is not None:
        return _with_any_level(trials, columns, apart)
    noise = _noise(trials, apart)
    state = _state(trials, columns, noise)
    if state is not None:
        others = [name for name in columns if name != state.column]
        found = _with_any_level(_with_state(trials, state), others, apart)
    else:
        found = _with_level_alone(trials, columns, noise)
    if state is not None and found.source.get("no_level"):
        return found  # what is left is the level, which the user wants left
    controlled, _ = with_context(found, past=ResponseType().past, control=control)
    if control or found is not trials:
        noise = _noise(usable(controlled), apart)
    if holds_signal(noise, _classes(controlled.response)):
        raise InputError(
            "The stimuli hold a signal that differs between trials and would pass for a template, and no "
            f"column was found that accounts for it. Name its columns with {option('state')} and, if its "
            f"strength varied, {option('level')}. If they are noise alone, give {option('state', 'none')}."
        )
    return found


def _classes(cells: Labels | None, n_bins: int = _MOST_STATES) -> Ints:
    """The labels' codes, or those of bins of very many."""
    codes, labels = encode(np.asarray(cells))
    if len(labels) <= _MOST_CLASSES:
        return codes
    return codes * n_bins // len(labels)


def _noise(trials: Trials, apart: Sequence[str]) -> Noise:
    return stratified(trials, [trials.table[name].to_numpy() for name in apart], bubbles=False)


def _state(trials: Trials, columns: list[str], noise: Noise) -> _Candidate | None:
    """The one candidate that the stimuli follow, among the likeliest kind that has any."""
    responses = _classes(trials.response)
    usual, others = _candidates(trials, columns)
    followed = _followed(usual, noise)
    if not followed and others:
        # Stimuli also follow whatever follows the response, but then not among trials with one response.
        followed = _followed(others, noise.within(responses), responses)
        # What changes only from block to block is a state only if nothing else is.
        followed = [each for each in followed if not are_consecutive(encode(each.states).codes)] or followed
    return _accounting(followed, noise, "state")


def _with_any_level(trials: Trials, columns: list[str], apart: Sequence[str]) -> Trials:
    """`with_level`, and failing that a column of any name that the stimuli follow within a state."""
    trials = with_level(trials, used=apart)
    if trials.level is not None or trials.source.get("no_level"):
        return trials
    _, others = _candidates(trials, columns)
    candidates = [each for each in others if not each.scored]
    if not candidates or len(trials.coded("state").labels) > _MOST_STATES:
        return trials
    noise = _noise(trials, apart)
    states = trials.coded("state").codes
    responses = _classes(trials.response)
    followed = _followed(candidates, noise.within(responses), responses, states)
    level = _accounting(followed, noise, "level", states)
    return trials if level is None else taken_as_level(trials, level.column, level.states)


def _accounting(
    followed: list[_Candidate], noise: Noise, role: str, within: Ints | None = None
) -> _Candidate | None:
    """The candidate that accounts for the others: within its labels, the stimuli follow none of them.

    The same labels under two names, or split more finely, are one choice.
    """
    if len(followed) < 2:
        return followed[0] if followed else None
    for candidate in sorted(followed, key=lambda each: len(encode(each.states).labels)):
        if not _followed(followed, noise.within(candidate.states), within=within):
            return candidate
    raise InputError(
        f"The stimuli hold a signal that goes with each of {listing([each.column for each in followed])}. "
        f"Name the column that says what it was with {option(role)}, or give {option(role, 'none')}."
    )


def _candidates(trials: Trials, columns: list[str]) -> tuple[list[_Candidate], list[_Candidate]]:
    """The columns with few labels: those with a state's usual name, and the others that could be one."""
    responses = trials.coded("response")
    names = {
        role: usual_columns(role, columns) for role in ("state", "correct", "level", "participant", "report")
    }
    usual = []
    others = []
    for column in columns:
        cells = trials.table[column].to_numpy()
        codes, labels = encode(cells)
        if len(responses.labels) > 2 and len(labels) > _MOST_STATES and column in names["state"]:
            is_empty = np.array([*map(is_missing, labels), True])[codes]
            usual.append(_Candidate(column, np.where(is_empty, None, cells)))  # type: ignore[call-overload]
            continue
        kept = [None if is_missing(label) else label for label in labels[: 2 * _MOST_STATES]]
        present = [label for label in kept if label is not None]
        if not 2 <= len(present) <= _MOST_STATES or len(labels) > len(kept):
            continue
        if len(present) < len(labels):
            cells = decode([*kept, None], codes)
        if column in names["state"]:
            usual.append(_Candidate(column, cells))
        elif column in names["correct"] and len(responses.labels) == 2:
            others.append(_Candidate(column, _implied_states(Coded(codes, labels), responses), scored=True))
        elif not any(column in each for each in names.values()):
            with_responses = combined(len(codes), codes, responses.codes)
            decides_response = with_responses.max() == combined(len(codes), codes).max()
            if not decides_response:
                others.append(_Candidate(column, cells))
    return usual, sorted(others, key=lambda each: each.scored)


def _implied_states(correctness: Coded, responses: Coded) -> Labels:
    """The state that each of two responses implies: its own if it was correct, and else the other."""
    of_labels = [SCORES.get(label_key(label), np.nan) for label in correctness.labels]
    scores = np.array([*of_labels, np.nan])[correctness.codes]  # the last serves the code −1
    states = decode(responses.labels, np.where(scores == 1, responses.codes, 1 - responses.codes))
    if np.isnan(scores).any():
        states = np.where(np.isnan(scores), None, states)  # type: ignore[call-overload]
    return states


def _followed(
    candidates: list[_Candidate], noise: Noise, sides: Ints | None = None, within: Ints | None = None
) -> list[_Candidate]:
    """The candidates with a label whose stimuli differ from the rest, or do so ``within`` one state."""
    parts = [np.True_] if within is None else [within == state for state in np.unique(within)]
    owners = []
    contrasts = []
    for index, candidate in enumerate(candidates):
        # Of true values, only halves differ enough to show whether they were read off the noise.
        codes = _classes(candidate.states, n_bins=2)
        first = 1 if codes.max() == 1 else 0  # two labels need only one contrast
        for code in range(first, codes.max() + 1):
            owners += [index] * len(parts)
            contrasts += [1.0 * ((codes == code) & part) for part in parts]
    if not contrasts:
        return []
    found = np.array(owners)[follows(noise, np.array(contrasts), sides)]
    return [candidates[index] for index in np.unique(found)]


def _with_state(trials: Trials, state: _Candidate) -> Trials:
    found = copy(trials)
    renamed = _as_responses(trials, state.states)
    found.state = renamed(state.states)
    found.source = {**trials.source, "state": state.column}
    taken = f"Column `{state.column}`" + (", with the response," if state.scored else "")
    found.notes += (
        f"{taken} is taken to give the signal's state, since the stimuli follow it. If they are noise "
        f"alone, give {option('state', 'none')}.",
    )
    if trials.timeline is not None and not state.scored:
        found.timeline = replace(
            trials.timeline, state=renamed(trials.timeline.table[state.column].to_numpy())
        )
    found = found.drop(pd.isna(state.states), empty_cell("state"))
    if trials.source.get("scored"):
        found = from_correctness(found)
    return found.with_codes()


def _as_responses(trials: Trials, states: Labels) -> Callable[[Labels], Labels]:
    """What gives two states the labels of the responses that mostly go with them, if they have others."""
    codes, labels = encode(states)
    responses = trials.coded("response")
    if len(labels) != 2 or len(responses.labels) != 2 or trials.source.get("scored"):
        return np.asarray
    if all(matches(label, labels) for label in responses.labels):
        return np.asarray
    in_step = responses.codes[codes == 1].mean() >= responses.codes[codes == 0].mean()
    names = dict(zip(labels, responses.labels if in_step else responses.labels[::-1], strict=True))
    return lambda cells: pd.Series(cells).map(names).to_numpy()


def _with_level_alone(trials: Trials, columns: list[str], noise: Noise) -> Trials:
    """A level can say all that there is to say of the signal: if it has a sign, or is zero for none."""
    if trials.level is not None or trials.source.get("no_level"):
        return trials
    for column in usual_columns("level", columns):
        cells = trials.table[column]
        codes, labels = encode(cells.to_numpy())
        is_words = np.isnan(as_numbers(pd.Series(labels))).any()
        if len(labels) < 2 or (is_words and len(labels) > _MOST_STATES):
            continue
        # Words have no order, so each gets a contrast. Numbers count by their rank.
        contrasts = np.eye(len(labels))[:, codes] if is_words else 1.0 * codes[None]
        if follows(noise, contrasts).any():
            return taken_as_level(trials, column, cells.to_numpy())
    return trials
