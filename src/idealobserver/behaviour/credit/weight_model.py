"""The user's choice of weight model, checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np

from idealobserver.behaviour.constraints import Constraints
from idealobserver.behaviour.observer import check_variance
from idealobserver.behaviour.responses.types import ResponseType
from idealobserver.behaviour.terms import Controls, CountBias, History, StateGain
from idealobserver.core.errors import InputError, check_choice, check_count
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.model.lapses import LAPSE, LapseChoice, checked_rate
from idealobserver.model.terms import Bias, Term
from idealobserver.model.variances import DELTA, Variance
from idealobserver.stats.design import varies
from idealobserver.stats.resampling import MOST_REPLICATES

# The terms that join the features in the mean, wherever their `for_trials` says that they apply.
TERMS: list[type[Term]] = [
    Bias,
    History,
    Controls,
    StateGain,
    CountBias,
]

MOST_FEATURES = 500
USUAL_RESAMPLES = 1000
# Refitting one resample costs about n_trials × (n_features² + this) operations, the second part being Φ and
# the logarithm. At the limit below, the usual resamples take about a minute.
_WORK_PER_TRIAL = 1500
_MOST_WORK = 3e8


@dataclass(frozen=True)
class WeightModel:
    """The options of `fit_weights`, which documents them."""

    variance: Variance | Literal["auto"] = "auto"
    lapse: LapseChoice = "auto"
    delta: float | None = None
    bias: bool = True
    shared: bool = False
    n_resamples: int | None = 0
    drift: bool = False
    responses: ResponseType = field(default_factory=ResponseType)

    def for_trials(self, trials: Trials, responses: ResponseType) -> "WeightModel":
        """Refuse options that are out of range, or that these trials cannot serve.

        Trials that do not say which interval was chosen cannot show a bias, so it is then held at zero.
        """
        check_choice("variance", self.variance, ("auto", *get_args(Variance)))
        checked_rate("lapse", self.lapse, ("auto", "fit"), responses.family.most_lapse)
        unfit = {
            "variance": self.variance not in ("auto", "constant") and not responses.in_noise_units,
            "shared": self.shared and not responses.has_free_weights,
            "versus": trials.versus is not None and not responses.has_free_weights,
        }
        if names := [option(name) for name, given in unfit.items() if given]:
            raise InputError(f"{names[0]} does not apply to {responses.name} responses. Leave it out.")
        if self.delta is not None and (self.variance in ("auto", "constant") or not np.isfinite(self.delta)):
            raise InputError(
                f"{option('delta')} fixes δ at a finite number. Choose {option('variance', 'count')}, "
                "`tied` or `linear` with it."
            )
        if self.n_resamples:
            check_count("n_resamples", self.n_resamples, least=100, most=MOST_REPLICATES)
        if len(trials.names) > MOST_FEATURES:
            raise InputError(
                f"There are {len(trials.names):,} features, and weights can be fitted to at most "
                f"{MOST_FEATURES}. Choose fewer, or average neighbouring ones."
            )
        check_variance(self.variance, trials)
        return replace(self, bias=self.bias and not trials.source.get("no_interval"), responses=responses)

    def terms(self, trials: Trials) -> list[Term]:
        """The terms in `TERMS` that apply to these trials."""
        positive = None  # the state towards which a state gain is measured
        if self.responses.name == "binary":
            positive = self.responses.labels[1]
        elif trials.state is not None and (states := trials.coded("state").labels):
            positive = states[-1]
        made = (kind.for_trials(trials, {**vars(self), "positive": positive}) for kind in TERMS)
        return self.responses.adapted(trials, [term for term in made if term is not None])

    def settings(self) -> dict[str, Any]:
        """The settings that a result records."""
        own = {name: value for name, value in vars(self).items() if name != "responses"}
        return own | self.responses.settings()

    def constraints(
        self, trials: Trials, fix: Mapping[str, Any] | None, common: str | Sequence[str] | None
    ) -> Constraints:
        """Check that ``fix`` and ``common`` name parameters that this model fits to these trials."""
        if not fix and not common:
            return Constraints({}, [])
        if not self.responses.has_free_weights:
            raise InputError(
                f"{option('fix')} and {option('common')} do not apply to {self.responses.name} responses. "
                "Leave them out."
            )
        variances = self.variances(trials)
        names = [] if self.shared else list(trials.names)
        for term in self.terms(trials):
            if (isinstance(term, Bias) or term.label) and term.under in (None, *variances):
                names.append(term.name)
        if variances != ["constant"] and self.delta is None:
            names.append(DELTA)
        ranges = dict.fromkeys(names, (-np.inf, np.inf))
        if isinstance(self.lapse, str):
            ranges[LAPSE] = (0, self.responses.family.most_lapse)
        return Constraints.checked(fix, common, ranges)

    def variances(self, trials: Trials) -> list[Variance]:
        """The variance models to fit: the one chosen, or all that apply."""
        if self.variance != "auto":
            return [self.variance]
        variances: list[Variance] = ["constant"]
        if not self.responses.in_noise_units:
            return variances
        if trials.count is not None and varies(trials.count):
            variances.append("count")
        if trials.versus is not None and varies(trials.features + trials.versus).any():
            variances.append("tied")
        return variances

    def resamples_for(self, trials: Trials) -> int:
        """How many resamples to draw. By default 1,000, unless that would take more than about a minute."""
        if self.n_resamples is not None:
            return self.n_resamples
        work = len(trials) * (len(self.responses.rows(trials)["feature"]) ** 2 + _WORK_PER_TRIAL)
        return USUAL_RESAMPLES if work <= _MOST_WORK else 0


def described_terms(columns: Sequence[str]) -> list[dict[str, Any]]:
    """What the report needs to know of the labelled terms that have these columns in the table ``fit``."""
    described = []
    for term in TERMS:
        parameters = [name for name in columns if name.startswith(term.name) and f"{name}_se" in columns]
        if term.label and parameters:
            words = {
                "name": term.name,
                "label": term.label,
                "sentence": term.sentence,
                "optional": term.optional,
            }
            described.append({**words, "parameters": parameters})
    return described
