"""The one direction of whitened features that maximises Schrater's equation 6."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from idealobserver.core.arrays import Floats, Ints
from idealobserver.stats.axes.held_out import HeldOut, deal_folds
from idealobserver.stats.axes.models import AxisModel, ModelName, axis_model, class_shares, held_out_ratios
from idealobserver.stats.axes.starts import discriminant_axes, moment_axes

# Starts are compared on a sample of the trials: the larger of these. The winner then climbs on all.
_SAMPLE_TRIALS = 20_000
_SAMPLE_TRIALS_PER_DIMENSION = 200
# One of this many folds of the sample is kept unseen, to judge the climbs.
_N_FOLDS = 4
# Of the starts that the moments suggest, this many are climbed.
_N_CLIMBS = 3
# Starts with a cosine beyond this, within 26° of each other, are near copies.
_COPY_COSINE = 0.9
# The share by which an axis must beat the discriminant's information, beyond a standard error.
_MARGIN = 0.05
# The optimiser's first step has unit length, so a longer start makes it a small turn.
_START_LENGTH = 5
_MOST_LINE_SEARCH_STEPS = 4


class _Effort(NamedTuple):
    """A climb ends after this many evaluations, or at a step that gains fewer nats per trial."""

    most_evaluations: int
    least_gain: float


# Enough to rank the starts, and enough for the answer.
_ROUGH = _Effort(12, 1e-5)
_FINE = _Effort(50, 1e-8)


def best_axis(
    white: Floats,
    classes: Ints,
    groups: Ints | None,
    earlier: list[Floats],
    *,
    model_name: ModelName,
    n_starts: int,
    rng: np.random.Generator,
) -> Floats:
    """Climb from the best starts, and keep Fisher's discriminant unless one does better on unseen trials.

    Parameters
    ----------
    white : array, shape (n_trials, n_dimensions)
        Features of unit covariance.
    classes, groups : array, shape (n_trials,)
    earlier : list of arrays, shape (n_trials,)
        The scores on the axes found so far. An axis is judged by what it adds to them.
    n_starts : int
        Random starts, beside those that the classes' moments suggest.

    Returns
    -------
    array, shape (n_dimensions,)
        Of unit length.
    """
    n_trials, n_dimensions = white.shape
    n_classes = int(classes.max()) + 1
    discriminant: Floats = discriminant_axes(white, classes)[0]
    if model_name == "linear" or n_dimensions == 1:
        return discriminant

    sample = rng.permutation(n_trials)[: max(_SAMPLE_TRIALS, _SAMPLE_TRIALS_PER_DIMENSION * n_dimensions)]
    sample_groups = None if groups is None else groups[sample]
    held = deal_folds(classes[sample], sample_groups, _N_FOLDS, rng) == 0
    if held.all():
        return discriminant
    seen = sample[~held]
    unseen = sample[held]
    train = np.asfortranarray(white[seen])
    test = white[unseen]

    model = axis_model(model_name, classes[seen], n_classes)
    seen_discriminant = discriminant_axes(train, classes[seen])[0]
    suggested = moment_axes(white, classes, rng, shapes=model_name == "kernel")
    at_random = rng.normal(size=(n_starts, n_dimensions))
    starts = [seen_discriminant, *_best_starts(model, train, suggested), *at_random]
    climbed = [_climb(model, train, start, _ROUGH) for start in starts]

    known = HeldOut(classes[unseen], np.log(class_shares(classes, n_classes)))
    for scores in earlier:
        known = known.updated(held_out_ratios(model, scores[seen], scores[unseen]))

    def gains(model: AxisModel, axis: Floats) -> Floats:
        """The nats that an axis adds on each unseen trial."""
        return known.updated(held_out_ratios(model, train @ axis, test @ axis)).scores - known.scores

    to_beat = gains(model, seen_discriminant)
    from_means = gains(axis_model("linear", classes[seen], n_classes), seen_discriminant)
    if from_means.mean() < to_beat.mean() / 2:
        to_beat = from_means  # the discriminant lies near a good axis by chance
    climbed_gains = [gains(model, axis) for axis in climbed]
    best = int(np.argmax([each.mean() for each in climbed_gains]))
    advantage = climbed_gains[best] - to_beat
    standard_error = advantage.std() / np.sqrt(len(advantage))
    if advantage.mean() <= standard_error + _MARGIN * to_beat.mean():
        return discriminant
    return _climb(axis_model(model_name, classes, n_classes), white, climbed[best], _FINE)


def _best_starts(model: AxisModel, white: Floats, starts: Floats) -> list[Floats]:
    """The few that score highest as they stand, without near copies."""
    values = np.array([model.objective(scores)[0] for scores in starts @ white.T])
    kept: list[Floats] = []
    for start in starts[np.argsort(-values)]:
        is_new = all(abs(start @ other) < _COPY_COSINE for other in kept)
        if is_new and len(kept) < _N_CLIMBS:
            kept.append(start)
    return kept


def _climb(model: AxisModel, white: Floats, start: Floats, effort: _Effort) -> Floats:
    """Maximise equation 6 over directions."""

    def cost(weights: Floats) -> tuple[float, Floats]:
        length = np.linalg.norm(weights)
        axis = weights / length
        value, slopes = model.objective(white @ axis)
        gradient = slopes @ white
        across = gradient - axis * (axis @ gradient)  # a change of length changes nothing
        return -value, -across / length

    start = _START_LENGTH * start / np.linalg.norm(start)
    options = {
        "maxfun": effort.most_evaluations,
        "maxls": _MOST_LINE_SEARCH_STEPS,
        "ftol": effort.least_gain,
        "gtol": 0,
    }
    found = minimize(cost, start, jac=True, method="L-BFGS-B", options=options).x  # type: ignore[call-overload]
    axis: Floats = found / np.linalg.norm(found)
    return axis
