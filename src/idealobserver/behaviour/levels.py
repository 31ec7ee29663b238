"""The signal's level, found by its column's name where the user did not give it."""

from collections.abc import Collection
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
import scipy
from scipy.special import chdtrc, chdtri

from idealobserver.core.arrays import Floats, Ints, Labels, blocks
from idealobserver.core.columns import usual_columns
from idealobserver.core.errors import InputError
from idealobserver.core.labels import combined, encode
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.io.features import as_numbers
from idealobserver.io.labels import fills_a_state, is_missing

# A level that is taken wrongly costs only a little precision, but is stated in the report: keep that rare.
_PREDICTS_P = 0.001
_MOST_WORDS = 20  # a column with more is not tried as a level
_MOST_STATES = 30  # more are the true values of a measurement
_CELLS_AT_ONCE = 2**22  # 32 MB of doubles, so that images are never copied whole
_ROUNDING = 1e-12  # a variance under this share of the mean square is that of a constant feature
# A grating is one cosine, and a small patch spreads over many, so power is sought in boxes of these widths.
_BOX_WIDTHS = (1, 3, 9)
# This share of the cosines that hold only noise stand out too, for each width.
_STANDS_OUT_P = 0.0003


def with_level(trials: Trials, *, used: Collection[str | None] = ()) -> Trials:
    """The trials with their level, if they have states: the one that was named, or else one that is found.

    That is the one column with a usual name which has no other role, is not among the ``used`` ones, and
    predicts the features within state. A level whose sign is the state's loses its sign.
    """
    if trials.state is None or len(trials.coded("state").labels) > _MOST_STATES:
        return trials
    trials = copy(trials)
    states = trials.coded("state").codes
    if trials.level is not None:
        trials.level = _unsigned(trials.level, states)
        return trials
    if trials.source.get("no_level"):
        return trials

    taken = {*used, *trials.names, *(trials.source.get(role) for role in ("response", "state", "count"))}
    columns = [name for name in usual_columns("level", trials.table.columns) if name not in taken]
    levels = {name: _unsigned(_with_gaps(trials.table[name], states), states) for name in columns}
    signals = _signals(trials, states) if levels else []
    found = [name for name in levels if any(_predicts(levels[name], each, states) for each in signals)]
    if not found:
        return trials
    # The same levels under two names, such as signed and unsigned, are one choice.
    groupings = [combined(len(trials), levels[name]) for name in found]
    if not all(np.array_equal(each, groupings[0]) for each in groupings):
        raise InputError(
            f"Each of {listing(found)} goes with the signal's strength. Name the level's column with "
            f"{option('level')}, or give {option('level', 'none')}."
        )
    return taken_as_level(trials, found[0], levels[found[0]])


def taken_as_level(trials: Trials, column: str, level: Labels) -> Trials:
    """The trials with a level that was found in this column, and a note that says so."""
    trials = copy(trials)
    trials.level = level
    trials.source = {**trials.source, "level": column}
    trials.notes += (
        f"Column `{column}` is taken as the signal's level. If it is not, give {option('level', 'none')}.",
    )
    return trials.complete(labelled=True)


def denoised(image: Floats, shape: tuple[int, ...]) -> Floats:
    """A flat image without the cosines that hold no more power than most do.

    Over thousands of pixels, a mean difference is mostly noise. What is left points along the signal.
    """
    cosines = scipy.fft.dctn(image.reshape(shape), norm="ortho")
    power = cosines**2
    noise_power = np.median(power) / chdtri(1, 0.5)
    stands_out = np.zeros(shape, dtype=bool)
    for width in _BOX_WIDTHS:
        box = np.minimum(width, shape)
        chance = chdtri(box.prod(), _STANDS_OUT_P) / box.prod()
        stands_out |= scipy.ndimage.uniform_filter(power, box.tolist()) > chance * noise_power
    kept: Floats = scipy.fft.idctn(cosines * stands_out, norm="ortho").ravel()
    return kept


def _with_gaps(column: "pd.Series[Any]", states: Ints) -> Labels:
    """A column in which ``NA`` and its like are empty, as they are in a level that the user names."""
    is_absent = column.isin([label for label in column.unique() if is_missing(label)]).to_numpy()
    if not is_absent.any() or fills_a_state(is_absent, states):
        return column.to_numpy()
    level = column.mask(is_absent)
    numbers = as_numbers(level)
    return numbers if np.array_equal(np.isnan(numbers), level.isna()) else level.to_numpy()


def _unsigned(level: Labels, states: Ints) -> Labels:
    """Numbers that are positive in some states and negative in the others, without their sign."""
    numbers = as_numbers(pd.Series(level))
    if (np.isnan(numbers) & pd.notna(level)).any():
        return level
    above = set(states[numbers > 0])
    below = set(states[numbers < 0])
    sign_is_state = above and below and above.isdisjoint(below)
    return np.abs(numbers) if sign_is_state else level


def _signals(trials: Trials, states: Ints) -> list[Floats]:
    """The features summed along the difference between the states' means, as it is and `denoised`.

    That is where a signal shows. Under the null, both directions are independent of changes within a state.
    """
    direction = _signal_direction(trials, states)
    return [trials.weighed(direction), trials.weighed(denoised(direction, trials.feature_shape))]


def _predicts(level: Labels, signal: Floats, states: Ints) -> bool:
    """Whether the signal changes with the level within states."""
    known = pd.notna(level)
    codes, labels = encode(level[known])
    is_words = np.isnan(as_numbers(pd.Series(labels))).any()
    if len(labels) < 2 or known.mean() < 0.5 or (is_words and len(labels) > _MOST_WORDS):
        return False
    # Words have no order, so each gets a column. Numbers count by their rank.
    columns = np.eye(len(labels))[codes] if is_words else codes[:, None] * 1.0
    signal = signal[known]

    chi2 = 0.0
    df = 0
    for state in np.unique(states[known]):
        rows = states[known] == state
        design = columns[rows] - columns[rows].mean(axis=0)
        centred = signal[rows] - signal[rows].mean()
        slopes, _, rank, _ = np.linalg.lstsq(design, centred)
        if centred.any():
            chi2 += (rows.sum() - 1) * float(centred @ design @ slopes / (centred @ centred))  # (n − 1) R²
            df += int(rank)
    return df > 0 and bool(chdtrc(df, chi2) < _PREDICTS_P)


def _signal_direction(trials: Trials, states: Ints) -> Floats:
    """Each feature's covariance with the state's code, over its variance."""
    contrast = states - states.mean()
    covariance, total, squares = np.zeros((3, len(trials.names)))
    for rows in blocks(len(trials), _CELLS_AT_ONCE // len(trials.names)):
        evidence = trials.features[rows].astype(float)
        if trials.versus is not None:
            evidence -= trials.versus[rows]
        covariance += contrast[rows] @ evidence
        total += evidence.sum(axis=0)
        squares += np.einsum("nk,nk->k", evidence, evidence)
    variance = squares - total**2 / len(trials)
    varies = variance > _ROUNDING * squares
    direction: Floats = np.divide(covariance, variance, out=np.zeros_like(variance), where=varies)
    return direction
