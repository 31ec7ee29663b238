"""The observer model: a family for the responses, and named terms that feed it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats
from idealobserver.model.derivatives import Derivatives, chained, logarithm
from idealobserver.model.families import MEAN, Family, Predictors, Rows
from idealobserver.model.lapses import Lapse, Share, mixed
from idealobserver.model.likelihood import Channel, Likelihood
from idealobserver.model.objective import Evaluation, Joint
from idealobserver.model.strata import Stratum, StratumLikelihood
from idealobserver.model.terms import Bias, Branch, Features, Term
from idealobserver.model.variances import DELTA, TOTAL, TiedVariance, VarianceTerm
from idealobserver.stats.design import standardised

_EVERY = slice(None)


class _Design(NamedTuple):
    """Columns as the fitter sees them, (n_columns, n_trials), and what was taken out of the first of them."""

    matrix: Floats
    centre: Floats = np.zeros(0)
    scale: Floats = np.zeros(0)


class Model(Likelihood):
    """The likelihood of some responses under some terms.

    Parameters are found by name, with `block` and `index`. They are in the fitter's units, in which
    standardised columns have unit spread; `in_user_units` turns them into estimates.

    Parameters
    ----------
    family : Family
    terms : sequence of Term
    frequencies : array, shape (n_trials,), optional
        How many trials each row stands for.
    offset : array, shape (n_trials,), optional
        A part of the mean that has no parameter. With several classes, their channels' follow one another.
    strata : sequence of Stratum, optional
        All the trials again, in parts that are quicker to sum over. Not with frequencies or an offset.
    like : Model, optional
        A model of the same trials, whose designs are shared and not made again.

    Examples
    --------
    >>> from idealobserver.model.families import Probit
    >>> said_yes = np.array([False, True, False, True])
    >>> model = Model(Probit(said_yes), [Lapse(), Bias(), Features(np.eye(4)[:, :2])])
    >>> model.block("features"), model.index("bias"), model.index("lapse")
    (slice(0, 2, None), 2, 3)
    """

    def __init__(
        self,
        family: Family,
        terms: Sequence[Term],
        *,
        frequencies: Floats | None = None,
        offset: Floats | None = None,
        strata: Sequence[Stratum] = (),
        like: "Model | None" = None,
    ) -> None:
        self.family = family
        self.offset = offset
        self.strata = strata
        self.terms = {term.name: term for term in sorted(terms, key=_position)}
        self.variance = next((term for term in terms if isinstance(term, VarianceTerm)), None)
        self._rates = [term for term in self.terms.values() if isinstance(term, Lapse)]
        self._designs: dict[tuple[object, ...], _Design] = {} if like is None else dict(like._designs)

        self._blocks: dict[str, slice] = {}
        n_parameters = 0
        for name, term in self.terms.items():
            self._blocks[name] = slice(n_parameters, n_parameters + term.size)
            n_parameters += term.size
        super().__init__(self._make_channels(), n_parameters, len(family.responses), frequencies)

        self.start = np.zeros(n_parameters)
        self.free = np.ones(n_parameters, dtype=bool)
        for name, term in self.terms.items():
            block = self._blocks[name]
            self.start[block] = term.start
            self.free[block] = term.fitted
            self.lower[block] = term.lower
            self.upper[block] = term.upper

    def block(self, name: str) -> slice:
        """Where a term's parameters are."""
        return self._blocks[name]

    def index(self, name: str) -> int:
        """Where a term's one parameter is."""
        return int(self._blocks[name].start)

    def fresh_start(self, start: Floats | None = None) -> Floats:
        """The terms' start or another, with what the family can say of the free parameters."""
        start = self.start if start is None else start
        return np.where(self.free, self.family.start(self.channels, start.copy()), start)

    def with_terms(self, *terms: Term, without: Sequence[str] = ()) -> "Model":
        """A model of the same trials. Each new term replaces any that has its name."""
        kept = {name: term for name, term in self.terms.items() if name not in without}
        kept |= {term.name: term for term in terms}
        return Model(
            self.family,
            list(kept.values()),
            frequencies=self.frequencies,
            offset=self.offset,
            strata=self.strata,
            like=self,
        )

    def probability(self, parameters: Floats, rows: slice = _EVERY) -> Derivatives:
        """The probability of the response that was made on each of these trials."""
        return self.probability_at(self._predictors(parameters, rows), rows)

    def log_probability(self, parameters: Floats, rows: slice = _EVERY) -> Derivatives:
        """The logarithm of each response's probability, from the parameters."""
        return self.log_probability_at(self._predictors(parameters, rows), rows)

    def probability_at(self, predictors: Predictors, rows: Rows) -> Derivatives:
        """`probability` where the channels have these values, whatever gave them."""
        return self._in_channels(self._with_lapses, predictors, rows)

    def log_probability_at(self, predictors: Predictors, rows: Rows) -> Derivatives:
        """The logarithm of each response's probability, from the predictors."""
        return self._in_channels(self._log_with_lapses, predictors, rows)

    def log_likelihood(self, parameters: Floats) -> Floats:
        """The sum of `log_probability` over trials, without the penalties, for each row of parameters."""
        values = self.log_probability(parameters).value
        total: Floats = values.sum(axis=1) if self.frequencies is None else values @ self.frequencies
        return total

    def evaluate(self, parameters: Floats, counts: Floats | None = None) -> Evaluation:
        """The log-likelihood less the terms' penalties."""
        if self.strata and counts is None:
            value, gradient, information = self._by_stratum.evaluate(parameters)
        else:
            value, gradient, information = super().evaluate(parameters, counts)
        for name, term in self.terms.items():
            block = self._blocks[name]
            if penalty := term.penalty(parameters[:, block]):
                value -= penalty.cost.sum(axis=1)
                gradient[:, block] -= penalty.slope
                diagonal = np.einsum("bkk->bk", information)  # a view
                diagonal[:, block] += penalty.curvature
        return Evaluation(value, gradient, information)

    def gradient(self, parameters: Floats, counts: Floats | None = None) -> Floats:
        """The gradient of `evaluate`, without its value or information."""
        return super().gradient(parameters, counts) - self.penalty_slopes(parameters)

    def penalty_slopes(self, parameters: Floats) -> Floats:
        """What the terms' penalties take from the gradient of the trials."""
        slopes = np.zeros(parameters.shape)
        for name, term in self.terms.items():
            if penalty := term.penalty(parameters[:, self._blocks[name]]):
                slopes[:, self._blocks[name]] = penalty.slope
        return slopes

    def decision_variable(self, parameters: Floats) -> Derivatives:
        """(b + w·x)/s on every trial, at one point. Its slope in the mean is 1/s."""
        predictors = self._predictors(parameters[None], _EVERY)
        if self.variance is None:
            return Derivatives(predictors[MEAN], {MEAN: np.ones((1, 1))}, {})
        return self.variance.decision_variable(predictors)

    def unscaling(self) -> Floats:
        """The matrix that returns parameters to their columns' own units, still at the variance's pivot."""
        _, centre, scale = self._mean
        scaled = np.arange(len(scale))
        matrix = np.eye(len(self.free))
        matrix[scaled, scaled] = 1 / scale
        if Bias.name in self.terms:
            matrix[self.index(Bias.name), scaled] = -centre / scale
        for name, term in self.terms.items():
            if term.channel == MEAN:
                matrix[self.block(name)] *= self.family.unit
            if term.to_user is not None:
                matrix[self.block(name), self.block(name)] = term.to_user
            if term.into_bias is not None:
                matrix[self.block(Bias.name), self.block(name)] = -term.into_bias
        return matrix

    def in_user_units(self, parameters: Floats) -> Floats:
        """Parameters per unit of each column, and in units of the noise on a trial of one sample."""
        estimates = parameters @ self.unscaling().T
        if self.variance is not None and self.variance.pivot:
            delta = parameters[..., self.block(DELTA)]
            estimates[..., self.channels[MEAN].block] /= self.variance.gain(delta * self.variance.pivot)
        return estimates

    def user_jacobian(self, parameters: Floats) -> Floats:
        """The derivatives of `in_user_units` at one point: (estimate, parameter)."""
        jacobian = self.unscaling()
        if self.variance is not None and self.variance.pivot:
            mean = self.channels[MEAN].block
            pivot = self.variance.pivot
            jacobian[mean] /= self.variance.gain(parameters[self.block(DELTA)] * pivot)
            jacobian[mean, self.index(DELTA)] = self.in_user_units(parameters)[mean] * pivot / 2
        return jacobian

    def from_user_units(self, estimates: Floats) -> tuple[Floats, Floats]:
        """The inverse of `in_user_units` for a batch, with its derivatives: a mapping for `Mapped`."""
        scaling = np.linalg.inv(self.unscaling())
        at_pivot = estimates.copy()
        jacobian = np.tile(np.eye(len(scaling)), (len(estimates), 1, 1))
        if self.variance is not None and self.variance.pivot:
            mean = self.channels[MEAN].block
            gain = self.variance.gain(estimates[:, self.block(DELTA)] * self.variance.pivot)
            at_pivot[:, mean] *= gain
            jacobian[:, mean] *= gain[:, :, None]
            jacobian[:, mean, self.index(DELTA)] = -at_pivot[:, mean] * self.variance.pivot / 2
        return at_pivot @ scaling.T, scaling @ jacobian

    def predictors(self, parameters: Floats) -> dict[str, Floats]:
        """What the family reads on every trial, at one point."""
        predictors = self._predictors(parameters[None], _EVERY)
        if self.variance is not None:
            predictors[MEAN] = self.variance.decision_variable(predictors).value
        return predictors

    @cached_property
    def _by_stratum(self) -> Joint:
        assert self.frequencies is None and self.offset is None
        parts = [StratumLikelihood(each, self.channels, self.log_probability_at) for each in self.strata]
        return Joint(parts, [part.indices for part in parts])

    def _predictors(self, parameters: Floats, rows: slice) -> dict[str, Floats]:
        predictors = {name: channel.predictor(parameters, rows) for name, channel in self.channels.items()}
        if self.offset is not None:
            for name, offset in zip(self.family.channels, self.offset.reshape(-1, self.n_rows), strict=True):
                predictors[name] += offset[rows]
        return predictors

    def _in_channels(
        self, quantity: Callable[[Predictors, Rows], Derivatives], predictors: Predictors, rows: Rows
    ) -> Derivatives:
        """A quantity that the family gives for the decision variable, with derivatives in all channels."""
        if self.variance is None:
            return quantity(predictors, rows)
        z = self.variance.decision_variable(predictors)
        return chained(quantity({**predictors, MEAN: z.value}, rows), MEAN, z)

    def _with_lapses(self, predictors: Predictors, rows: Rows) -> Derivatives:
        attentive = self.family.probability(predictors, rows)
        shares = []
        for term in self._rates:
            guesses = self.family.guessing if term.guesses is None else term.guesses
            own = guesses[rows] if isinstance(guesses, np.ndarray) else guesses
            shares.append(Share(predictors[term.name], own, term.name if term.fitted else None))
        return mixed(attentive, shares) if shares else attentive

    def _log_with_lapses(self, predictors: Predictors, rows: Rows) -> Derivatives:
        if not self._rates:
            return self.family.log_probability(predictors, rows)
        return logarithm(self._with_lapses(predictors, rows))

    def _make_channels(self) -> dict[str, Channel]:
        feeding: dict[str, list[Term]] = {}
        branching: dict[str, list[Branch]] = {}
        for term in self.terms.values():
            if not term.branches:
                feeding.setdefault(term.channel, []).append(term)
            for name, (own, design) in term.branches.items():
                branching.setdefault(name, []).append(Branch(self.index(term.name) + own, design))
        self._mean = self._design(feeding[MEAN]) if MEAN in feeding else _Design(np.zeros(0))

        channels = {}
        for name, branches in branching.items():
            parameters, designs = zip(*branches, strict=True)
            design = designs[0] if len(designs) == 1 else np.vstack(designs)  # one alone is not copied
            channels[name] = Channel(np.concatenate(parameters), design)
        for name, terms in feeding.items():
            block = slice(self.block(terms[0].name).start, self.block(terms[-1].name).stop)
            is_one_number = name != MEAN and terms[0].columns is None
            channels[name] = Channel(block, None if is_one_number else self._design(terms).matrix)
        if isinstance(self.variance, TiedVariance):
            weights = self.block(Features.name)
            key = (self.variance,)
            if key not in self._designs:
                self._designs[key] = _Design(self.variance.centred_total(self._mean.scale[weights]))
            channels[TOTAL] = Channel(weights, self._designs[key].matrix)
        return channels

    def _design(self, terms: list[Term]) -> _Design:
        """One channel's design. A million trials make it large, so it is copied as seldom as can be."""
        key = tuple(terms)
        if key not in self._designs:
            self._designs[key] = self._new_design(terms)
        return self._designs[key]

    def _new_design(self, terms: list[Term]) -> _Design:
        has_bias = any(isinstance(term, Bias) for term in terms)
        scaled = [term.columns for term in terms if term.standardised and term.columns is not None]
        n_leading = len(scaled) + has_bias if scaled else 0
        if n_leading == len(terms):
            columns = scaled[0] if len(scaled) == 1 else np.hstack(scaled)
            matrix, centre, scale = standardised(columns, intercept=has_bias)  # it ends with a row of ones
            return _Design(matrix if has_bias else matrix[:-1], centre, scale)

        ones = np.ones((1, len(self.family.responses)))
        leading = self._design(terms[:n_leading]) if n_leading else _Design(ones[:0])
        others = [ones if term.columns is None else term.columns.T for term in terms[n_leading:]]
        return leading._replace(matrix=np.ascontiguousarray(np.concatenate([leading.matrix, *others])))


def _position(term: Term) -> tuple[bool, str, bool, bool]:
    """Each channel's terms stand together. The mean's come first: the standardised ones, then the bias."""
    return term.channel != MEAN, term.channel, not term.standardised, not isinstance(term, Bias)
