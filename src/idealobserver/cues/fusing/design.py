"""The design around the cues: blocks, history and controls, and whether the rows' order is that of time."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from idealobserver.behaviour.design import with_context
from idealobserver.behaviour.responses.types import numbers_of
from idealobserver.behaviour.terms import independent
from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.trials import Trials
from idealobserver.cues.conflict import cue_values
from idealobserver.cues.fusing.conditions import ROUNDING
from idealobserver.cues.fusing.responses import ResponseModel, levels_of
from idealobserver.io.where import PICKED_BY
from idealobserver.stats.dependence import TrialOrder

_UNLABELLED = "single cues"


def with_design(
    trials: Trials,
    model: ResponseModel,
    *,
    by: list[str],
    block: str | None,
    history: int,
    control: str | Sequence[str] | None,
) -> tuple[Trials, dict[str, Any]]:
    """`with_context`, in which an earlier angle pulls by the sine of its distance from the level.

    Single-cue trials are often run apart from the numbered sessions, so those without a block make one.
    """
    assert trials.shown is not None
    if block is not None:
        block = trials.condition(block, "block")
    if block is not None and block not in by:
        blocks = trials.table[block]
        unlabelled = blocks.isna() & (trials.shown.sum(axis=1) == 1)
        if unlabelled.any():
            trials = copy(trials)
            trials.table = trials.table.assign(**{block: blocks.astype(object).mask(unlabelled, _UNLABELLED)})
    past = partial(_past, model, trials)
    trials, settings = with_context(trials, past=past, block=block, history=history, control=control)
    if model.period and trials.context is not None and trials.context.history is not None:
        earlier = trials.context.history
        unit = model.period / (2 * np.pi)
        pulls = unit * np.sin(earlier - levels_of(trials)[:, None] / unit) * (earlier != 0)
        trials.context = replace(trials.context, history=pulls)
    return trials, settings


def _past(model: ResponseModel, kept: Trials, every: Trials) -> dict[str, Floats]:
    """What is remembered of each response, except for numbers that were left out as codes for none."""
    if model.continuous and kept.source.get("response") in kept.source.get(PICKED_BY, ()):
        reports = numbers_of(every, "response")
        every = copy(every)
        every.response = np.where(np.isin(reports, numbers_of(kept, "response")), reports, np.nan)
    return model.kind.past(every)


def with_measurable_covariates(trials: Trials, sets: Ints, *, centred: bool) -> Trials:
    """Zero the history and controls that follow from the cues of these numbered ``sets``, or each other."""
    context = trials.context
    assert context is not None
    given = {name: each for name in ("history", "controls") if (each := getattr(context, name)) is not None}
    if not given:
        return trials
    values = np.column_stack([np.ones(len(trials)), trials.features])
    earlier = np.hstack([values * (sets == number)[:, None] for number in range(sets.max() + 1)])
    earlier = earlier[:, independent(earlier)]
    for name, columns in given.items():
        measurable = independent(np.hstack([earlier, columns]))[earlier.shape[1] :]
        origin = columns.mean(axis=0) if centred else 0.0
        given[name] = (columns - origin) * measurable
        earlier = np.hstack([earlier, columns[:, measurable]])
    trials = copy(trials)
    trials.context = replace(context, **given)
    return trials


def time_order(trials: Trials, sets: Ints) -> TrialOrder:
    """How trials of these numbered conditions hang together. As in `threshold`, each is its own stimulus.

    A file may have been sorted by the level, by a cue or by the response. Neighbours that share a level or a
    cue's value are therefore one unit, and conditions that are sorted throughout have no order in time.
    """
    assert trials.context is not None and trials.shown is not None and trials.response is not None
    keys = np.vstack([trials.features.sum(axis=1), cue_values(trials).T])
    rounding = ROUNDING * np.abs(trials.features).max()
    responses = trials.response[None]
    conditions = (sets == number for number in range(sets.max() + 1))
    if all(_is_sorted(keys[:, rows], rounding) or _is_sorted(responses[:, rows], 0) for rows in conditions):
        return TrialOrder()
    alike = (np.abs(np.diff(keys)) <= rounding).any(axis=0) & (np.diff(sets) == 0)
    units = np.append(0, np.cumsum(~alike))
    order = TrialOrder.of(trials.response, alike=units, blocks=trials.context.blocks)
    return replace(order, conditions=sets)


def _is_sorted(keys: Floats, rounding: float) -> bool:
    """Whether any row of keys only rises, or only falls."""
    steps = np.diff(keys)
    rises = (steps > rounding).any(axis=1)
    falls = (steps < -rounding).any(axis=1)
    return bool((rises != falls).any())
