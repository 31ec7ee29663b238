"""The design around the stimuli: the order of the trials, blocks, earlier trials and controls.

A row's order is its time. `with_context` records these on entry, before the trials are split into groups.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from idealobserver.behaviour.double_pass import FEWEST_REPEATED, repeats
from idealobserver.behaviour.levels import with_level
from idealobserver.behaviour.population.reading import PARTICIPANT
from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.columns import all_matching, as_names, is_pattern, matching, usual_columns
from idealobserver.core.errors import InputError, check_count
from idealobserver.core.grouping import labelled
from idealobserver.core.labels import combined, encode
from idealobserver.core.options import option
from idealobserver.core.timeline import Context
from idealobserver.core.trials import Trials, empty_cell
from idealobserver.core.wording import counted, listing
from idealobserver.io.features import as_numbers
from idealobserver.io.tables.cells import MISSING
from idealobserver.stats.dependence import TrialOrder

# From all the trials, dropped ones too, what later ones may remember of each, by the name of its term.
# The first entry is the response, and is NaN on a trial without a valid one.
Past: TypeAlias = Callable[[Trials], Mapping[str, Floats]]

MOST_LAGS = 50
_MOST_CONTROLS = 500  # as many as a fit takes features: each has a weight too
_MOST_CONTROL_LABELS = 50  # a control of words needs a weight for each but the first
# Stimuli that fill more than this share of their features' possible combinations recur by chance, as those
# of a few binary cues do. They then hold nothing beyond their features.
_SPARSE = 0.1


def prepared(
    trials: Trials,
    past: Past,
    *,
    by: str | Sequence[str] | None,
    block: str | None,
    history: int,
    control: str | Sequence[str] | None,
) -> tuple[Trials, dict[str, Any]]:
    """The trials with their signal level and their `Context`, and the settings that record the context."""
    named = [*as_names(by), *as_names(block), *as_names(control)]
    columns = list(map(str, trials.table.columns))
    trials = with_level(trials, used=[column for name in named for column in matching(name, columns)])
    return with_context(trials, past=past, block=block, history=history, control=control)


def with_context(
    trials: Trials,
    *,
    past: Past,
    block: str | None = None,
    history: int = 0,
    control: str | Sequence[str] | None = None,
) -> tuple[Trials, dict[str, Any]]:
    """The trials with their `Context`, and the settings that record it.

    Trials with an empty block or control are dropped. Without ``block``, the trials' ``groups`` are blocks.
    """
    check_count("history", history)
    trials, blocks = labelled(trials, block, "block")
    trials, controls, control_names = _controls(trials, as_names(control))
    participants = as_names(
        trials.source.get(PARTICIPANT, usual_columns(PARTICIPANT, trials.table.columns)[:1])
    )

    block_codes = trials.group_codes
    if blocks:
        block_codes = combined(len(trials), *(trials.table[name] for name in [*participants, *blocks]))
    lagged = None
    lags: tuple[tuple[str, int], ...] = ()
    if history:
        lagged, lags = _history(trials, past, history, [*participants, *blocks])

    trials = copy(trials)
    trials.context = Context(np.arange(len(trials)), block_codes, lagged, controls, lags, control_names)
    trials.timeline = None  # it has served, and would go to every worker
    settings = {
        "block": blocks[0] if blocks else None,
        "history": history,
        "history_within": [*participants, *blocks] if history else [],
        "control": list(control_names),
    }
    return trials, settings


def trial_order(trials: Trials) -> TrialOrder:
    """How one group's trials hang together. Neighbouring rows of one stimulus are one unit."""
    if not len(trials):
        return TrialOrder()
    stimuli = repeats(trials.intervals).stimuli
    role = "state" if trials.response is None else "response"
    outcomes = np.zeros(len(trials)) if getattr(trials, role) is None else trials.coded(role).codes
    return TrialOrder.of(
        outcomes,
        alike=stimuli,
        stimuli=stimuli if are_repeated(stimuli, trials.intervals) else None,
        blocks=trials.group_codes if trials.context is None else trials.context.blocks,
    )


def are_repeated(stimuli: Ints, intervals: Sequence[Floats]) -> bool:
    """Whether many stimuli were shown again, and not by chance."""
    passes = np.bincount(stimuli)
    if (passes > 1).sum() < FEWEST_REPEATED:
        return False
    n_possible = 1
    for interval in intervals:
        for feature in interval.T:
            n_possible *= len(np.unique(feature))
            if len(passes) < _SPARSE * n_possible:
                return True
    return False


def _history(
    trials: Trials, past: Past, n_lags: int, within: list[str]
) -> tuple[Floats, tuple[tuple[str, int], ...]]:
    """Each kept trial's earlier ones, counting the valid responses that share its labels in ``within``."""
    if trials.source.get("no_interval"):
        raise InputError(
            f"{option('history')} needs to know which interval was chosen. Name the column that says where "
            f"the signal was with {option('signal_in')}."
        )
    whole, kept = _whole(trials)
    remembered = past(whole)
    valid = ~np.isnan(next(iter(remembered.values())))
    sequences = combined(len(whole), *(whole.table[name] for name in within))
    usual_length = int(np.median(np.bincount(sequences[valid])[np.unique(sequences[kept])]))
    if n_lags >= usual_length:
        what = f"for each {listing(within)}" if within else "in all"
        raise InputError(
            f"{option('history')} is {n_lags}, and there are only about {counted(usual_length, 'trial')} "
            f"{what}. Ask for fewer lags."
        )
    check_count("history", n_lags, most=MOST_LAGS)

    earlier = pd.DataFrame(remembered)[valid].groupby(sequences[valid])
    shifted = {lag: earlier.shift(lag).reindex(kept).fillna(0) for lag in range(1, n_lags + 1)}
    lags = tuple((name, lag) for name in remembered for lag in shifted)
    return np.column_stack([shifted[lag][name] for name, lag in lags]), lags


def _whole(trials: Trials) -> tuple[Trials, Ints]:
    """All the trials, dropped ones too but without features, and the indices of the kept ones among them."""
    timeline = trials.timeline
    if timeline is None or not (np.diff(timeline.rows) > 0).all():  # or they were reordered since
        return trials, np.arange(len(trials))
    labels: dict[str, Any] = {}
    for role in ("response", "state"):
        now = getattr(trials, role)
        if now is not None:
            before = getattr(timeline, role)
            labels[role] = np.full(len(timeline.table), None) if before is None else before.astype(object)
            labels[role][timeline.rows] = now
    # The kept trials' conditions may have been added to since.
    conditions = trials.table.set_axis(timeline.rows).combine_first(timeline.table)
    return Trials(np.zeros(len(conditions)), table=conditions, **labels), timeline.rows


def _controls(trials: Trials, patterns: list[str]) -> tuple[Trials, Floats | None, tuple[str, ...]]:
    """Numbers as they are. Words get a column for each label but the first, named as in ``hand=right``."""
    columns = list(dict.fromkeys(name for each in patterns for name in _control_columns(trials, each)))
    for name in columns:
        cells = trials.table[name]
        is_empty = cells.isna() | (cells.isin(MISSING) & (cells != "None")) | cells.isin([np.inf, -np.inf])
        trials = trials.drop(is_empty.to_numpy(), empty_cell(name))

    controls: dict[str, Floats] = {}
    for name in columns:
        numbers = as_numbers(trials.table[name])
        if not np.isnan(numbers).any():
            controls[name] = numbers
            continue
        codes, labels = encode(trials.table[name].to_numpy())
        if not np.isnan(numbers).all() or len(labels) > _MOST_CONTROL_LABELS:
            raise InputError(
                f"The control `{name}` must hold numbers, or at most {_MOST_CONTROL_LABELS} words, but has "
                f"`{trials.table[name].iloc[np.isnan(numbers).argmax()]}` among {len(labels):,} values. "
                "Correct or empty such cells."
            )
        controls |= {f"{name}={label}": 1.0 * (codes == code) for code, label in enumerate(labels) if code}
    if len(controls) > _MOST_CONTROLS:
        raise InputError(
            f"The controls need {len(controls):,} weights, and at most {_MOST_CONTROLS} can be fitted. "
            f"Name fewer with {option('control')}."
        )
    if not controls:
        return trials, None, ()
    return trials, np.column_stack(list(controls.values())), tuple(controls)


def _control_columns(trials: Trials, pattern: str) -> list[str]:
    conditions = list(map(str, trials.table.columns))
    columns = matching(pattern, conditions)
    if is_pattern(pattern, columns):
        roles = [trials.source.get(role) for role in ("response", "state", "level", "count", PARTICIPANT)]
        others = {*roles, *all_matching(trials.grouping, conditions), *usual_columns(PARTICIPANT, columns)}
        columns = [name for name in columns if name not in others] or columns
    taken = [name for name in columns or matching(pattern, trials.names) if name in trials.names]
    taken += [name for name in columns if name == trials.source.get("response")]
    if taken:
        raise InputError(f"`{taken[0]}` already has another role. Leave it out of {option('control')}.")
    return columns or [trials.condition(pattern, "control")]  # which says that there is no such column
