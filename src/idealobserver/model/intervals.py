"""95% confidence intervals for all of a fit's parameters: from the likelihood, and from the bootstrap."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.parallel import Jobs
from idealobserver.core.status import OK
from idealobserver.model.families import MEAN
from idealobserver.model.fitting import SEPARATION, Fit
from idealobserver.model.lapses import LAPSE
from idealobserver.model.newton import WIDE, Optima, covariance_of, maximise
from idealobserver.model.observer_model import Model
from idealobserver.model.profile import Profile
from idealobserver.model.quick_refits import QuickRefits
from idealobserver.model.selection import Candidate
from idealobserver.model.variances import DELTA, CountVariance
from idealobserver.stats.intervals import Z95
from idealobserver.stats.resampling import replicate, resample_counts

# The rates that are visited on each side of the lapse rate's estimate, as shares of the way to its limit.
# They are half a standard error apart, so that the other parameters' limits err by a hundredth of one.
_SHARES = np.array([0.25, 0.5, 0.75, 1.0])
# A refit that lies this far above the peak is on another one, and not there by the fitter's tolerance.
_HIGHER = 0.01
# Points on the rim of an ellipse: every half degree.
_ANGLES = np.linspace(0, 2 * np.pi, 721)[:, None]
# After a last step of a tenth of a standard error, a resample's estimates err by under a hundredth of one.
_RESAMPLE_TOLERANCE = 1e-2
_RESAMPLE_STEPS = 60
# Newton's method takes a few resamples at a time if their information matrices are large.
_INFORMATION_CELLS = 2**18
_FEWEST_AT_ONCE = 16
# The share of resamples beyond each end of a 95% interval.
_TAIL = 0.025
# A batch in which more than one in five of the refits fail, and more than ten, is hopeless.
_HOPELESS_ONE_IN = 5
_HOPELESS_COUNT = 10
# One search for the lapse rate's limits serves all the radii that are within this factor of its own.
_SAME_RADIUS = 1.05


class Intervals(NamedTuple):
    """Each fitted parameter's interval, as the rows low and high under its term's name.

    ``open_ended`` marks separation at some plausible lapse rate.
    """

    limits: dict[str, Floats]
    open_ended: bool = False


def likelihood_intervals(
    chosen: Candidate, rivals: Sequence[Candidate] = (), radii: Mapping[str, Floats] | None = None
) -> Intervals:
    """Intervals in the user's units that allow for the choice of model.

    BIC is strict. A term that it passes over, or `count` variance with a small δ, could still shift the
    weights by many standard errors. So intervals are those of the model that has them, stretched to hold the
    estimate ± one standard error. Those under `tied` are added where it fits significantly better.

    ``radii`` has each term's half widths in standard errors, where they are not 1.96.
    """
    radii = radii or {}
    fit = chosen.best
    near = _by_term(fit.model, np.array([fit.estimates - fit.errors, fit.estimates + fit.errors]))
    in_mean = _of_the_mean(fit.model)

    intervals = _own_intervals(chosen.fullest, radii)
    limits = intervals.limits
    if chosen.fuller is not None:
        limits |= {name: _hull([near[name], limits[name]]) for name in [*in_mean, DELTA] if name in near}
        if LAPSE in limits:
            limits[LAPSE] = _hull([limits[LAPSE], np.full((2, 1), fit.estimate(LAPSE))])
    for rival in rivals:
        if rival.best.status != OK or rival is chosen:
            continue
        if isinstance(rival.best.model.variance, CountVariance) and fit.model.variance is None:
            held = near
        elif 2 * (rival.best.log_likelihood - fit.log_likelihood) > Z95**2:
            held = dict(limits)
        else:
            continue
        others = _own_intervals(rival.fullest, radii).limits
        limits |= {name: _hull([held[name], others[name]]) for name in in_mean if name in others}
    return intervals


def selection_widening(chosen: Candidate, intervals: Intervals, name: str, radius: Floats) -> Floats:
    """How far terms that were not kept moved one term's limits outwards. A bootstrap needs as much."""
    own = intervals.limits[name]
    if chosen.fuller is None and chosen.best is chosen.with_lapse:
        return np.zeros_like(own)
    wald = _wald(chosen.best, {name: radius})[name]
    return _hull([own, wald]) - wald


def bootstrap(
    fit: Fit, n_resamples: int, *, groups: Ints | None = None, seed: int = 0, jobs: Jobs = 1
) -> Floats:
    """Refit the model to resampled trials (or whole groups), by batched Newton steps from the full fit.

    Returns one row of estimates per resample, in the user's units. Resamples with no finite maximum are
    left out, and `NotMeasurableError` is raised if they could fill a tail of the interval.
    """
    model = fit.model
    n_units = model.n_rows if groups is None else int(groups.max()) + 1
    fragile = NotMeasurableError(
        "more than 2.5% of resamples have no finite fit, so the size of the weights rests on few trials"
    )

    fewest_finite = (1 - _TAIL) * n_resamples
    quick_refits = QuickRefits(fit)
    # The failures that this process has seen. Once they fill a tail, the rest cannot change the outcome.
    failures: list[int] = []

    def refit(rng: np.random.Generator, size: int) -> Floats:
        counts = resample_counts(n_units, rng, size)
        if groups is not None:
            counts = counts[:, groups]
        parameters = quick_refits(counts)
        left = np.flatnonzero(np.isnan(parameters[:, 0]))
        n_failed = 0
        for some in blocks(len(left), _INFORMATION_CELLS // len(model.free) ** 2 + _FEWEST_AT_ONCE):
            optima = maximise(
                model,
                fit.parameters[None],
                model.free,
                counts=counts[left[some]],
                tolerance=_RESAMPLE_TOLERANCE,
                most_steps=_RESAMPLE_STEPS,
            )
            # Failures are the slowest case, so stop as soon as they decide the outcome.
            n_new = int((~optima.converged).sum())
            n_failed += n_new
            failures.append(n_new)
            is_hopeless = n_failed > max(size / _HOPELESS_ONE_IN, _HOPELESS_COUNT)
            if is_hopeless or n_resamples - sum(failures) < fewest_finite:
                raise fragile
            parameters[left[some]] = np.where(optima.converged[:, None], optima.parameters, np.nan)
        return model.in_user_units(parameters)

    # A resample holds about four arrays over trials, and four matrices. δ and λ are always counted, so that
    # a seed draws the same resamples whichever of them was kept.
    n_mean = sum(model.terms[name].size for name in _of_the_mean(model))
    cells = 4 * (model.n_rows + (n_mean + 2) ** 2)
    resamples = replicate(refit, n_resamples, cells_each=cells, seed=seed, purpose="Bootstrap", jobs=jobs)
    finite: Floats = resamples[np.isfinite(resamples).all(axis=1)]
    if len(finite) < fewest_finite:
        raise fragile
    return finite


def _of_the_mean(model: Model) -> list[str]:
    """The names of all the terms but λ and δ."""
    return [name for name in model.terms if name not in (LAPSE, DELTA)]


def _own_intervals(candidate: Candidate, radii: Mapping[str, Floats]) -> Intervals:
    """Intervals under one variance model.

    With λ fixed they are Wald's. Otherwise λ's is a profile-likelihood interval, and the others' are
    profiled over λ too, whether or not BIC kept it: a lapse rate too small to be chosen still shrinks
    the weights, and Wald's intervals would miss them. Where it was not kept, they also hold Wald's.
    """
    fit = candidate.best
    lapsing = candidate.with_lapse
    if lapsing is None:
        return Intervals(_wald(fit, radii))

    model = lapsing.model
    index = model.index(LAPSE)
    radius = _radius(model, radii)
    without = fit.as_start(model)
    is_separated = lapsing.failed_by(SEPARATION) and lapsing.log_likelihood > fit.log_likelihood
    # Many weights can sort all the trials but a few, and leave those to lapses, in countless ways. That says
    # nothing of the observer, and no search among those ways would find the best.
    is_wide = model.width >= WIDE
    if is_wide and is_separated:
        rates = np.array([model.lower[[index]], model.upper[[index]]])
        return Intervals(_wald(fit, radii) | {LAPSE: rates}, open_ended=True)
    if lapsing.status == OK:
        profile = Profile(model, lapsing.parameters, model.free)
    else:
        # Weights that have run off to infinity cannot come back, so each refit also starts afresh.
        peak = lapsing.parameters if lapsing.log_likelihood > fit.log_likelihood else without
        profile = Profile(model, peak, model.free, elsewhere=[without])
    rate_limits, refits = _across_rates(profile, index, radius)
    is_higher = refits.value > profile.top + _HIGHER
    runs_off = is_wide and is_higher.any() and not refits.converged[refits.value.argmax()]
    if not runs_off and (is_higher.any() or not refits.converged.all()):
        # The likelihood has another peak, or a refit was lost. Measure from the highest, with more starts.
        top = max([profile.peak, refits.parameters[refits.value.argmax()]], key=partial(_height, model))
        profile = Profile(model, top, model.free, elsewhere=[without, profile.peak])
        rate_limits, refits = _across_rates(profile, index, radius)
    roots = profile.root_deviance(refits)
    open_ended = bool(is_separated or runs_off or refits.diverged[roots <= radius.min()].any())
    finite = refits.converged & ~is_higher if runs_off else refits.converged

    # At each plausible rate, Wald's interval with what is left of the radius.
    points = [(refits.parameters[at], refits.information[at], roots[at]) for at in np.flatnonzero(finite)]
    if lapsing.status == OK:
        points.append((lapsing.parameters, lapsing.information, 0.0))
    others = model.free & (np.arange(len(model.free)) != index)
    ranges = []
    for parameters, information, root in points:
        left = np.sqrt(np.where(root <= radius, radius**2 - root**2, np.nan))
        ranges.append(_extremes(model, parameters, covariance_of(information, others), left))
    if fit is not lapsing or open_ended:
        ranges.append(_wald(fit, radii))
    limits = {name: _hull([each[name] for each in ranges]) for name in model.terms if name != LAPSE}
    limits[LAPSE] = _hull([rate_limits, np.full((2, 1), fit.estimate(LAPSE))])
    return Intervals(limits, open_ended)


def _across_rates(profile: Profile, index: int, radius: Floats) -> tuple[Floats, Optima]:
    """The lapse rate's limits, and fits at rates that span the widest of all the parameters' radii."""
    searched = [radius[index]]
    if radius.max() > _SAME_RADIUS * radius[index]:
        searched.append(radius.max())
    found = profile.limits([index] * len(searched), radius=np.array(searched))
    estimate = profile.peak[index]
    rates = []
    for limit in found.ravel():
        on_bound = limit in (profile.objective.lower[index], profile.objective.upper[index])
        shares = _SHARES if on_bound else _SHARES[:-1]  # at a true limit, none of the radius is left
        rates.append(estimate + shares * (limit - estimate))
    return found[:, :1], profile.at(index, np.setdiff1d(np.concatenate(rates), estimate))


def _height(model: Model, parameters: Floats) -> float:
    return float(model.evaluate(parameters[None]).value[0])


def _radius(model: Model, radii: Mapping[str, Floats]) -> Floats:
    return np.concatenate([radii.get(name, np.full(term.size, Z95)) for name, term in model.terms.items()])


def _wald(fit: Fit, radii: Mapping[str, Floats]) -> dict[str, Floats]:
    return _extremes(fit.model, fit.parameters, fit.own_covariance, _radius(fit.model, radii))


def _extremes(model: Model, parameters: Floats, covariance: Floats, radius: Floats) -> dict[str, Floats]:
    """The least and greatest of each parameter, in the user's units, over an ellipsoid of its own radius."""
    unscaling = model.unscaling()
    centre = unscaling @ parameters
    covariance = unscaling @ covariance @ unscaling.T
    errors = np.sqrt(np.abs(np.diag(covariance)))
    limits = np.array([centre - radius * errors, centre + radius * errors])
    limits = limits.clip(model.lower * np.diag(unscaling), model.upper * np.diag(unscaling))
    if model.variance is not None and model.variance.pivot:
        # Weights at a count of one are the weights at the mean count times a factor that depends on δ.
        # The product is far from normal when counts are large, so walk round each (weight, δ) ellipse.
        mean = model.channels[MEAN].block
        delta = model.index(DELTA)
        with_delta = covariance[delta, mean] / (errors[delta] or 1)
        own = np.sqrt(np.maximum(errors[mean] ** 2 - with_delta**2, 0))
        weights = centre[mean] + radius[mean] * (with_delta * np.cos(_ANGLES) + own * np.sin(_ANGLES))
        deltas = centre[delta] + radius[mean] * errors[delta] * np.cos(_ANGLES)
        rim = weights / model.variance.gain(deltas * model.variance.pivot)
        limits[:, mean] = rim.min(axis=0), rim.max(axis=0)
    return _by_term(model, limits)


def _by_term(model: Model, limits: Floats) -> dict[str, Floats]:
    return {name: limits[:, model.block(name)] for name in model.terms}


def _hull(intervals: Sequence[Floats]) -> Floats:
    """The shortest intervals that hold all of these, each of which has the rows low and high, or NaN."""
    return np.array([np.fmin.reduce(intervals)[0], np.fmax.reduce(intervals)[1]])
