"""The user's choice of weight model, checked once."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal, get_args

import numpy as np

from idealobserver.behaviour.observer import check_variance
from idealobserver.core.errors import InputError, check_count
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.model.probit import MOST_LAPSE, Variance
from idealobserver.model.probit_fit import Lapse
from idealobserver.stats.design import varies
from idealobserver.stats.resampling import MOST_REPLICATES

MOST_FEATURES = 500


@dataclass(frozen=True)
class WeightModel:
    """The options of `fit_weights`, which documents them."""

    variance: Variance | Literal["auto"] = "auto"
    lapse: Lapse = "auto"
    delta: float | None = None
    bias: bool = True
    shared: bool = False
    n_resamples: int | None = 0

    def for_trials(self, trials: Trials) -> "WeightModel":
        """Refuse options that are out of range, or that these trials cannot serve.

        Trials that do not say which interval was chosen cannot show a bias, so it is then held at zero.
        """
        choices = ("auto", *get_args(Variance))
        if self.variance not in choices:
            raise InputError(f"`--variance` is `{self.variance}`. Choose from {listing(choices)}.")
        if not (
            0 <= float(self.lapse) <= MOST_LAPSE
            if isinstance(self.lapse, Real)
            else self.lapse in ("auto", "fit")
        ):
            raise InputError(
                f"`--lapse` is `{self.lapse}`. Give `auto`, `fit`, or a rate from 0 to {MOST_LAPSE}."
            )
        if self.delta is not None and (self.variance in ("auto", "constant") or not np.isfinite(self.delta)):
            raise InputError(
                "`--delta` fixes δ at a finite number. Choose `--variance count`, `tied` or `linear` with it."
            )
        if self.n_resamples:
            check_count("n_resamples", self.n_resamples, least=100, most=MOST_REPLICATES)
        if len(trials.names) > MOST_FEATURES:
            raise InputError(
                f"There are {len(trials.names):,} features, and weights can be fitted to at most "
                f"{MOST_FEATURES}. Choose fewer, or average neighbouring ones."
            )
        check_variance(self.variance, trials)
        return replace(self, bias=self.bias and not trials.source.get("no_interval"))

    def variances(self, trials: Trials) -> list[Variance]:
        """The variance models to fit: the one chosen, or all that apply."""
        if self.variance != "auto":
            return [self.variance]
        applies: dict[Variance, bool] = {
            "constant": True,
            "count": trials.count is not None and bool(varies(trials.count)),
            "tied": trials.versus is not None and bool(varies(trials.features + trials.versus).any()),
        }
        return [variance for variance, possible in applies.items() if possible]

    def resamples_for(self, trials: Trials) -> int:
        """How many resamples to draw. By default 1,000, unless that would take more than about a minute."""
        if self.n_resamples is not None:
            return self.n_resamples
        return 1000 if len(trials) * (len(trials.names) ** 2 + 1500) <= 3e8 else 0
