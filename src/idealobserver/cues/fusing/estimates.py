"""Each σ with its confidence interval, and the predictions and differences that follow from them."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, blocks
from idealobserver.core.seeds import generator
from idealobserver.cues.fusing.cue_sets import Cues, with_singles
from idealobserver.cues.fusing.joint_fit import WEIGHT_NUMBERS, JointFit
from idealobserver.cues.fusion import weak_fusion
from idealobserver.model.lapses import LAPSE
from idealobserver.model.profile import Profile
from idealobserver.stats.dependence import Inflation
from idealobserver.stats.intervals import UNKNOWN, Z95, Estimate, draws_within, from_draws

# A first-order correction to a slope is not trusted beyond this share of it.
_MOST_CORRECTION = 0.25
# Each refit holds a matrix of information. Slopes are profiled together while theirs have this many cells.
_CELLS_AT_ONCE = 2**18
# What is estimated for each cue of a combination, and once for the whole of it.
_OF_EACH_CUE = ("predicted_weight", "observed_weight", "weight_difference")
_OF_ALL_CUES = ("predicted_sigma", "combined_sigma", "sigma_difference", "sigma_ratio")


class Measured(NamedTuple):
    """An estimate, with its interval's centre, and the radius in the model's standard errors."""

    estimate: Estimate = UNKNOWN
    centre: float = np.nan
    radius: float = Z95
    design_effect: float = np.nan

    @property
    def inverse(self) -> Estimate:
        """σ, if this is a slope."""
        value, low, high = self.estimate
        return Estimate(1 / value, 1 / high, np.inf if low <= 0 else 1 / low)

    def draws(self, rng: np.random.Generator) -> "_Draws":
        """Draws whose middle 95% fill the confidence interval, as from `draws_within`."""
        return _Draws(draws_within(self.estimate, rng, centre=self.centre), self.radius)


class _Draws(NamedTuple):
    """``values`` are the estimate, its centre, and then draws for an interval of this ``radius``."""

    values: Floats
    radius: float

    def at(self, radius: float) -> Floats:
        """The draws as they would be for an interval of another radius."""
        if radius == self.radius:
            return self.values
        centre = self.values[1]
        return np.append(self.values[:2], centre + (self.values[2:] - centre) * radius / self.radius)


def profiled(joint: JointFit, sets: list[Cues]) -> tuple[dict[Cues, Measured], Measured]:
    """The slopes of these sets of cues, and the lapse rate, with intervals from the profile likelihood."""
    fit = joint.fit
    indices = [joint.slope(cues) for cues in sets]
    inflation = joint.inflation(np.eye(len(fit.parameters))[indices])
    fits_lapse = LAPSE in fit.model.terms and joint.free[fit.model.index(LAPSE)]
    if fits_lapse:
        indices.append(fit.model.index(LAPSE))
        inflation = Inflation(*np.hstack([inflation, joint.lapse_inflation()]))
    radii = inflation.radius
    profile = Profile(joint.objective, joint.peak, joint.free)
    batches = blocks(len(indices), _CELLS_AT_ONCE // len(joint.peak) ** 2)
    limits = np.hstack([profile.limits(indices[some], radius=radii[some]) for some in batches]).T

    slopes = {}
    expansion = joint.expansion(fit.parameters)
    for number, cues in enumerate(sets):
        # Few trials make slopes too steep. Each limit moves in proportion, so none changes sign.
        slope = fit.parameters[indices[number]]
        factor = 1.0
        if expansion:
            factor += np.clip(expansion.median_bias(indices[number]) / slope, 0, _MOST_CORRECTION)
        low, high = limits[number] / factor
        estimate = Estimate(slope, low, max(high, slope))
        slopes[cues] = Measured(estimate, slope / factor, radii[number], inflation.design_effect[number])
    rate = fit.estimate(LAPSE)
    if fits_lapse:
        return slopes, Measured(Estimate(rate, *limits[-1]), design_effect=inflation.design_effect[-1])
    return slopes, Measured(Estimate(rate, np.nan, np.nan))


def fusion_numbers(
    joint: JointFit | None, slopes: Mapping[Cues, Measured], cues: Cues, seed: int
) -> list[dict[str, float]]:
    """For each cue of a combination, the numbers of the table ``fusion``.

    In the model, single-cue and combined trials are independent, so their estimates' draws combine freely.
    Drift is not: interleaved sets share it, and it partly cancels in a difference. So each quantity takes
    the draws at the radius that its own influences give.
    """
    rng = generator(seed, "fusion")
    *singles, both = (slopes.get(part, Measured()) for part in with_singles(cues))
    slope_draws = [each.draws(rng) for each in [*singles, both]]
    inflations = _inflations(joint, slopes, cues)
    observed: Floats = np.full((len(WEIGHT_NUMBERS), len(cues)), np.nan)
    if joint is not None and cues in slopes:
        observed = joint.weights(cues, inflations["observed_weight"])

    @cache
    def drawn(radius: float) -> dict[str, Floats]:
        with np.errstate(divide="ignore"):
            *sigmas, combined = 1 / np.maximum([each.at(radius) for each in slope_draws], 0)
        weights, predicted = _predictions(np.column_stack(sigmas))
        return {
            "predicted_weight": weights.T,
            "predicted_sigma": predicted,
            "sigma_difference": combined - predicted,
            "sigma_ratio": combined / predicted,
        }

    radii = {name: each.radius for name, each in inflations.items()}
    of_all = {}
    for name in _OF_ALL_CUES:
        if name == "combined_sigma":
            of_all[name] = both.inverse  # it has an interval of its own, from the profile likelihood
        else:
            of_all[name] = from_draws(drawn(radii[name][0])[name])
    rows = []
    for index, single in enumerate(singles):
        value, se, low, high, design_effect = observed[:, index]
        weight = Measured(Estimate(value, low, high), value, radii["observed_weight"][index])
        radius = radii["weight_difference"][index]
        difference = weight.draws(rng).at(radius) - drawn(radius)["predicted_weight"][index]
        predicted = drawn(radii["predicted_weight"][index])["predicted_weight"][index]
        row = {
            **single.inverse.columns("sigma"),
            **from_draws(predicted).columns("predicted_weight"),
            **weight.estimate.columns("observed_weight"),
            "observed_weight_se": se,
            **from_draws(difference).columns("weight_difference"),
        }
        for name, estimate in of_all.items():
            row |= estimate.columns(name)
        row["design_effect"] = design_effect
        for name, own in inflations.items():
            if name == "observed_weight":
                continue  # that is the plain `design_effect`
            effect = own.design_effect[index if name in _OF_EACH_CUE else 0]
            row[f"{name}_design_effect"] = np.nan if np.isnan(row[name]) else effect
        rows.append(row)
    return rows


def _inflations(joint: JointFit | None, slopes: Mapping[Cues, Measured], cues: Cues) -> dict[str, Inflation]:
    """How dependence between trials inflates each quantity's variance, which follows from its gradient.

    A set of cues without a fit adds nothing to any gradient.
    """
    if joint is None:
        return dict.fromkeys([*_OF_EACH_CUE, *_OF_ALL_CUES], Inflation.none(len(cues)))
    values = np.ones(len(cues) + 1)
    log_slopes = np.zeros((len(cues) + 1, len(joint.fit.parameters)))  # their gradients
    for index, part in enumerate(with_singles(cues)):
        if part in slopes:
            values[index] = slopes[part].estimate.value
            log_slopes[index, joint.slope(part)] = 1 / values[index]
    fused = weak_fusion(np.zeros(len(cues)), 1 / values[:-1])

    # Each of these is a gradient in the parameters: of a log σ, or of every cue's weight.
    log_predicted = -fused.weights @ log_slopes[:-1]
    log_combined = -log_slopes[-1]
    predicted = 2 * fused.weights[:, None] * (log_slopes[:-1] + log_predicted)
    observed = joint.weight_gradients(cues) if cues in slopes else np.zeros_like(predicted)
    gradients = {
        "predicted_weight": predicted,
        "observed_weight": observed,
        "weight_difference": observed - predicted,
        "predicted_sigma": log_predicted,
        "combined_sigma": log_combined,
        "sigma_difference": log_combined / values[-1] - log_predicted * fused.sigma,
        "sigma_ratio": log_combined - log_predicted,
    }
    found = joint.inflation(np.vstack(list(gradients.values())))
    quantity_of_row = np.repeat(list(gradients), [len(np.atleast_2d(each)) for each in gradients.values()])
    return {name: found.of(np.flatnonzero(quantity_of_row == name)) for name in gradients}


def _predictions(sigmas: Floats) -> tuple[Floats, Floats]:
    """The optimal weights and σ for each draw of the single cues' σ, which are (n_draws, n_cues)."""
    if np.isnan(sigmas).any():
        return sigmas * np.nan, sigmas[:, 0] * np.nan
    finite = np.minimum(sigmas, 1e9 * sigmas[0])  # a draw without any slope has as good as no weight
    fused = weak_fusion(np.zeros(sigmas.shape[1]), finite)
    return fused.weights, fused.sigma
