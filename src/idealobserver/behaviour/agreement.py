"""Trial-by-trial agreement between a model and a person, against shuffled trials."""

from collections.abc import Callable

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import OK
from idealobserver.stats.circular import circular_correlation, unit_vectors
from idealobserver.stats.resampling import Shuffler, replicate

FEWEST = 10
_TOO_FEW = f"too few trials: {FEWEST} are needed"
_NEAR = np.cos(np.radians(30))
_ANGLE_COLUMNS = (
    "correlation",
    "p",
    "axial_correlation",
    "axial_p",
    "residual_correlation",
    "residual_p",
    "offset_deg",
)
_SHARES = ("within_30", "within_30_by_chance", "reversed", "reversed_by_chance")


def direction_agreement(
    predicted_deg: Floats, reported_deg: Floats, true_deg: Floats | None, *, n_permutations: int, seed: int
) -> dict[str, object]:
    """Correlate reports with predictions: as they are, as axes, and as deviations from the true direction.

    Reports are not uniform even without a signal, so chance is measured by shuffling and never assumed.
    """
    row: dict[str, object] = {
        "n_trials": len(predicted_deg),
        **dict.fromkeys((*_ANGLE_COLUMNS, *_SHARES), np.nan),
    }
    if len(predicted_deg) < FEWEST:
        return {**row, "n_reversed": np.nan, "status": _TOO_FEW}
    predicted, reported = np.radians([predicted_deg, reported_deg])
    pairs = {"": (predicted, reported), "axial_": (2 * predicted, 2 * reported)}
    if true_deg is not None:
        pairs["residual_"] = (predicted - np.radians(true_deg), reported - np.radians(true_deg))
    vectors = [(unit_vectors(first), unit_vectors(second)) for first, second in pairs.values()]

    def statistics(orders: Ints) -> Floats:
        cosines = np.einsum("nk,pnk->pn", vectors[0][0], vectors[0][1][orders])
        correlations = [circular_correlation(first, second[orders]) for first, second in vectors]
        return np.column_stack(
            [*correlations, (cosines >= _NEAR).mean(axis=1), (cosines <= -_NEAR).mean(axis=1)]
        )

    observed, null, p = _shuffled(statistics, len(predicted), None, n_permutations, seed)
    for place, name in enumerate(pairs):
        row |= {f"{name}correlation": observed[place], f"{name}p": p[place]}
    row |= dict(zip(_SHARES, [observed[-2], null[-2], observed[-1], null[-1]], strict=True))
    row["offset_deg"] = np.degrees(np.angle(np.exp(1j * (reported - predicted)).sum()))
    status = "one axis only: the predictions or the reports never leave it" if np.isnan(observed[0]) else OK
    return {**row, "n_reversed": np.rint(observed[-1] * len(predicted)), "status": status}


def choice_agreement(
    predicted: Ints, chosen: Ints, state: Ints | None, *, n_permutations: int, seed: int
) -> dict[str, object]:
    """The share of equal choices. Shuffles stay within each state, since right answers always agree."""
    if len(predicted) < FEWEST:
        return {
            "n_trials": len(predicted),
            **dict.fromkeys(("agreement", "by_chance", "p"), np.nan),
            "status": _TOO_FEW,
        }
    observed, null, p = _shuffled(
        lambda orders: (chosen[orders] == predicted).mean(axis=1, keepdims=True),
        len(chosen),
        state,
        n_permutations,
        seed,
    )
    return {
        "n_trials": len(predicted),
        "agreement": observed[0],
        "by_chance": null[0],
        "p": p[0],
        "status": OK,
    }


def _shuffled(
    statistics: Callable[[Ints], Floats], n_trials: int, strata: Ints | None, n_permutations: int, seed: int
) -> tuple[Floats, Floats, Floats]:
    """The trials' own statistics, their means over shuffled orders, and one-sided p-values."""
    order = np.arange(n_trials)
    observed, shuffler = statistics(order[None])[0], Shuffler(order, strata)
    null = replicate(
        lambda rng, size: statistics(shuffler.draw(rng, size)),
        n_permutations,
        cells_each=8 * n_trials,
        seed=seed,
        purpose="Shuffles",
    )
    p = (1 + (null >= observed - 1e-12).sum(axis=0)) / (1 + n_permutations)
    return observed, null.mean(axis=0), np.where(np.isnan(observed), np.nan, p)
