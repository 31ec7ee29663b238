"""The observer's side of a link: each decoded trial's response, its neighbours, and the controls."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Bools, Floats, Ints, Labels
from idealobserver.core.columns import all_matching, usual_columns
from idealobserver.core.errors import InputError
from idealobserver.core.labels import Coded, encode, label_key, matches
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.core.wording import counted, listing
from idealobserver.fmri.layout import Contrast, Layout
from idealobserver.fmri.links.link import Link
from idealobserver.fmri.reading.labelling import is_rest
from idealobserver.fmri.reading.tables import without_missing
from idealobserver.fmri.selection import Selected
from idealobserver.io.features import as_numbers

# Neighbours of conditions outside a pair get terms of their own if there are this many trials for each.
_TRIALS_PER_TERM = 5
# A control with more labels than this is more likely an identifier, or numbers with a stray word.
_MOST_CONTROL_LABELS = 20
# A stray number among up to this share of the responses is a code for time-outs, or a slip.
_FEW_STRAYS = 0.1
# Responses that are this many standard deviations below chance have their keys the wrong way round.
_BELOW_CHANCE = 4


@dataclass(frozen=True)
class Behaviour:
    """The user's choice of the responses, and of what to hold constant. ``notes`` state any guess."""

    response: str | ArrayLike | None = None
    control: Sequence[str] = ()
    state_map: Mapping[Any, Any] | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.state_map is not None and not isinstance(self.state_map, Mapping):
            raise InputError(
                f"Give each label its response, as in {option('state_map', {'left': 1, 'right': 2})}."
            )
        for name, value in (("control", self.control), ("state_map", self.state_map)):
            if value and self.response is None:
                raise InputError(
                    f"{option(name)} is for the link to behaviour. Name the responses with "
                    f"{option('response')}."
                )

    def with_strength(self, trials: Trials, selected: Selected) -> "Behaviour":
        """Also hold constant the columns that are named like a stimulus's strength, unless told ``none``.

        A strong stimulus raises both the evidence and the observer's accuracy, which would pass for a link.
        """
        if self.response is None:
            return self
        if "none" in self.control:
            return replace(self, control=[name for name in self.control if name != "none"])
        trials, response = self.in_table(trials)
        columns = usual_columns("level", trials.table.columns)
        taken = all_matching([*self.control, response, str(trials.source.get("label"))], columns)
        taken |= set(usual_columns("report", columns))  # such as a level of confidence
        rows = selected.patterns.rows[: len(selected.layout.block_of)]
        found = [name for name in columns if name not in taken and _could_be_strength(trials, name, rows)]
        if not found:
            return self
        note = (
            f"The link to behaviour holds {listing(found)} constant, as the stimulus's strength. "
            f"{option('control', 'none')} turns that off."
        )
        return replace(self, control=[*self.control, *found], notes=(note,))

    def in_table(self, trials: Any) -> tuple[Any, str]:
        """The trials with the responses among their columns, and the name of that column."""
        if isinstance(self.response, str):
            return trials, self.response
        values = np.asarray(self.response, dtype=object)
        if not isinstance(trials, Trials) or values.shape != (len(trials),):
            held = f"{len(trials):,} trials" if isinstance(trials, Trials) else "several subjects"
            raise InputError(
                f"{option('response')} has shape {values.shape} for {held}. Give one response per trial, or "
                "the name of their column."
            )
        trials = copy(trials)
        trials.table = trials.table.assign(response=values)
        return trials, "response"

    def settings(self) -> dict[str, Any]:
        """What a result records of it."""
        is_named = self.response is None or isinstance(self.response, str)
        response = self.response if is_named else "response"  # the column that `in_table` gives an array
        return {"response": response, "control": list(self.control), "state_map": self.state_map}


@dataclass(frozen=True)
class Answers:
    """The decoded rows as trials, in order of time. `read_answers` makes them.

    Attributes
    ----------
    trial_of : array, shape (n_rows,)
    first_rows : array, shape (n_trials,)
    response : array of labels, shape (n_trials,)
    neighbours : array of labels, shape (n_trials, n_neighbours)
        The states just before and just after. They are None at the ends of a run.
    controls : array, shape (n_trials, n_columns)
    """

    layout: Layout
    trial_of: Ints
    first_rows: Ints
    response: Labels
    neighbours: Labels
    controls: Floats

    @property
    def blocks(self) -> Ints:
        """Each trial's block."""
        return self.layout.block_of[self.first_rows]

    def notes(self, is_answered: Bools) -> list[str]:
        """A count of the trials that are decoded, but can be in no link."""
        n_unanswered = int((~is_answered).sum())
        n_uncontrolled = int((is_answered & ~np.isfinite(self.controls).all(axis=1)).sum())
        counts = {"without a usable response": n_unanswered, "with an empty control": n_uncontrolled}
        return [
            f"Decoded, but not linked to behaviour: {counted(count, 'trial')} {why}."
            for why, count in counts.items()
            if count
        ]

    def link(self, used: Bools, state: Floats, response: Floats, terms: Floats) -> Link:
        """The link of the trials that are ``used`` and have all their controls. Arrays are of all trials.

        A control, such as the stimulus's strength, may act in opposite ways under two states, so it also
        enters times the state's first term.
        """
        used = used & np.isfinite(self.controls).all(axis=1)
        rows = np.flatnonzero(used[self.trial_of])
        terms = np.column_stack([terms, self.controls, self.controls * terms[:, :1]])
        trial_of = (np.cumsum(used) - 1)[self.trial_of[rows]]
        runs = self.layout.run[self.blocks[used]]
        return Link(rows, trial_of, state[used], response[used], runs, terms[used])


def read_answers(trials: Trials, selected: Selected, behaviour: Behaviour) -> Answers:
    """A block is one trial, unless its rows have different responses."""
    layout = selected.layout
    rows = selected.patterns.rows[: len(layout.block_of)]
    trials, column = behaviour.in_table(trials)
    responses = _responses(trials, column).iloc[rows].reset_index(drop=True)
    is_one_trial = responses.groupby(layout.block_of).nunique().max() <= 1
    trial_of = layout.block_of if is_one_trial else np.arange(len(rows))
    _, first_rows = np.unique(trial_of, return_index=True)
    last_rows = len(rows) - 1 - np.unique(trial_of[::-1], return_index=True)[1]
    runs = layout.run[layout.block_of[first_rows]]
    controls = pd.DataFrame(index=range(len(rows)))
    for name in behaviour.control:
        controls = pd.concat([controls, _control(trials, name, rows)], axis=1)
    return Answers(
        layout,
        trial_of,
        first_rows,
        response=responses.groupby(trial_of).first().to_numpy(),
        neighbours=_neighbours(trials, rows[first_rows], rows[last_rows], runs),
        controls=controls.groupby(trial_of).mean().to_numpy(float),
    )


def response_classes(answers: Answers, state_map: Mapping[Any, Any] | None) -> Ints:
    """The condition that each trial's response names, or −1."""
    names = answers.layout.condition_names
    right_answers = dict(zip(names, names, strict=True))
    for state, response in (state_map or {}).items():
        if len(found := matches(state, names)) != 1:
            raise InputError(f"In {option('state_map')}, `{state}` is not among the labels {listing(names)}.")
        right_answers[found[0]] = response
    given = encode(answers.response)
    codes = np.full(len(answers.response), -1)
    for code in np.unique(answers.layout.condition):
        named = given.means(right_answers[names[code]])
        if (codes[named] >= 0).any():
            raise InputError(
                f"Several labels have the response `{right_answers[names[code]]}`. Decode a column whose "
                f"labels each have their own, and hold the finer one constant with {option('control')}."
            )
        codes[named] = code
    if not _line_up(answers, given, codes, is_mapped=bool(state_map)):
        example = option("state_map", dict(zip(names[:2], [*given.labels, "A", "B"], strict=False)))
        raise InputError(
            f"The responses are {listing(given.labels) or 'all empty'}, and the labels {listing(names)}. "
            f"Check {option('response')}, or say which response is right for each label, as in {example}."
        )
    return codes


def _line_up(answers: Answers, given: Coded, codes: Ints, *, is_mapped: bool) -> bool:
    """Whether the responses can be taken to name the labels that they equal.

    Keys 1 and 2 beside labels 0 and 1 match in part, and by accident. That shows in a stray number as common
    as a real response, or in responses that are wrong far more often than guesses would be.
    """
    sizes = np.bincount(codes[codes >= 0], minlength=len(answers.layout.condition_names))
    strays = given.of_rows(codes < 0).counts
    if np.count_nonzero(sizes) < 2 or sum(strays.values()) > sizes.sum():
        return False
    if is_mapped:
        return True
    states = answers.layout.condition[answers.blocks]
    stray_numbers = [size for label, size in strays.items() if not isinstance(label_key(label), str)]
    if max(stray_numbers, default=0) > max(sizes[np.unique(states)].min(), _FEW_STRAYS * sizes.sum()):
        return False
    by_chance = np.bincount(states[codes >= 0], minlength=len(sizes)) @ sizes / sizes.sum()
    spread = np.sqrt(by_chance * (1 - by_chance / sizes.sum()))
    return bool(np.sum(codes == states) >= by_chance - _BELOW_CHANCE * spread)


def pair_link(answers: Answers, responses: Ints, pair: Contrast) -> Link:
    """The link of the trials whose label and response are both in the pair. ``responses`` are conditions."""
    layout = answers.layout
    (first,), (second,) = pair.conditions
    used = np.isin(answers.blocks, pair.blocks) & np.isin(responses, [first, second])
    state = (layout.condition[answers.blocks] == second).astype(float)
    carried = np.unique(layout.condition).tolist()
    if used.sum() < _TRIALS_PER_TERM * len(carried) * answers.neighbours.shape[1]:
        carried = [first, second]
    neighbours = [answers.neighbours == layout.condition_names[code] for code in carried]
    chose_second = (responses == second).astype(float)
    return answers.link(used, state, chose_second, np.column_stack([state, *neighbours]))


def _responses(trials: Trials, name: str) -> "pd.Series[Any]":
    column = trials.condition(name, "response")
    return without_missing(trials.table[[column]])[column]


def _could_be_strength(trials: Trials, column: str, rows: Ints) -> bool:
    """Whether a column varies over these rows, and could be a control that costs none of them."""
    cells = without_missing(trials.table[[column]].iloc[rows])[column]
    if cells.isna().any() or cells.nunique() < 2:
        return False
    return bool(cells.nunique() <= _MOST_CONTROL_LABELS or np.isfinite(as_numbers(cells)).all())


def _control(trials: Trials, name: str, rows: Ints) -> pd.DataFrame:
    """A column of numbers, or one for each of its labels."""
    column = trials.condition(name, "control")
    cells = without_missing(trials.table[[column]].iloc[rows].reset_index(drop=True))[column]
    numbers = as_numbers(cells)
    if np.isfinite(numbers).sum() == cells.count():
        return pd.DataFrame({column: numbers})
    if cells.nunique() > _MOST_CONTROL_LABELS:
        stray = cells[~np.isfinite(numbers)].dropna().iloc[0]
        raise InputError(
            f"The control `{column}` has {cells.nunique():,} values, of which `{stray}` is no number. Give "
            f"numbers, or at most {_MOST_CONTROL_LABELS} labels."
        )
    return pd.get_dummies(cells, dtype=float).mask(cells.isna(), axis=0)


def _neighbours(trials: Trials, firsts: Ints, lasts: Ints, runs: Ints) -> Labels:
    """The states beside each trial, whose first and last rows are given.

    A trial that was left out still came before the next. But the rows that were left out may as well be of
    another region or participant, so where there are any, both kinds of neighbour are given.
    """
    assert trials.state is not None
    own = pd.Series(trials.state[firsts], dtype=object).groupby(runs)
    decoded = np.column_stack([own.shift(1), own.shift(-1)])

    states = trials.state
    if trials.timeline is not None and trials.timeline.state is not None:
        states = trials.timeline.state
        firsts = trials.timeline.rows[firsts]
        lasts = trials.timeline.rows[lasts]
    coded = encode(states)
    is_shown = np.array([*(not is_rest(label) for label in coded.labels), False])[coded.codes]
    shown = pd.Series(states, dtype=object).where(is_shown)
    before = shown.reindex(_nearest(is_shown, firsts, -1)).to_numpy()
    after = shown.reindex(_nearest(is_shown, lasts, 1)).to_numpy()
    in_table = np.where(pd.isna(decoded), decoded, np.column_stack([before, after]))
    if pd.DataFrame(in_table).equals(pd.DataFrame(decoded)):
        return decoded
    return np.hstack([decoded, in_table])


def _nearest(is_shown: Bools, rows: Ints, step: int) -> Ints:
    """The nearest row with a stimulus before (−1) or after (1) each of these, or −1."""
    shown = np.flatnonzero(is_shown)
    positions = np.searchsorted(shown, rows) + step
    return np.where((positions >= 0) & (positions < len(shown)), shown.take(positions, mode="clip"), -1)
