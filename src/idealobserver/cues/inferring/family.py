"""The causal-inference observer and its simpler rivals, as a family of the observer model."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.cues.inferring.integrals import Integrand, of_estimate, of_one_cause
from idealobserver.model.derivatives import Derivatives
from idealobserver.model.families import MEAN, Family, Predictors, Rows, normal_density

Task = Literal["pointing", "choice", "same"]

CAUSAL = "causal"
FUSION = "fusion"
SEGREGATION = "segregation"
CONSTANT = "constant"

LOG_ODDS = "log odds"
LOG_SIGMAS = ("log sigma 0", "log sigma 1")
LOG_PRIOR = "log prior sigma"
CHANNELS = (LOG_ODDS, *LOG_SIGMAS, MEAN, LOG_PRIOR)  # the mean is the prior's

# Closed forms are differentiated by a step in each channel, of about the root of the machine's precision.
_STEP = 1e-7
_STEPS = _STEP * np.eye(len(CHANNELS) + 1)[1:, :, None]  # (channel, point, trial); the first point has none
_NODES_AT_ONCE = 2**13  # over all trials, so that the arrays stay in the processor's cache
# The noisier the reported cue is than the other, the narrower is the integrand. Up to each ratio of their σ,
# this many nodes give a trial's probability to about 10⁻⁴, even where p_common is 0.99.
_RATIOS = (1, 2.5, 5)
_N_NODES = np.array([21, 41, 81, 161])


class Reports(NamedTuple):
    """Trials, in units of the cues' spread about their mean.

    Attributes
    ----------
    cues : array, shape (2, n_trials)
        NaN where one is absent.
    judged : int array
        The cue that was reported, if one was.
    responses : array
        Measurements, or 1 for a higher value or one cause, and otherwise −1.
    guessing : array
        Each response's probability or density on a lapse.
    edges : array, shape (2, n_trials) or (0, n_trials)
        Where measurements take few values, the least and the greatest estimate that round to each.
    """

    cues: Floats
    judged: Ints
    responses: Floats
    guessing: Floats
    edges: Floats

    def take(self, rows: Rows) -> "Reports":
        """Some of the trials."""
        return Reports._make(field[..., rows] for field in self)


class CausalFamily(Family):
    """The responses of one kind of ``observer``. The information is the outer product of the scores."""

    def __init__(self, reports: Reports, task: Task, observer: str) -> None:
        super().__init__(reports.responses)
        self.guessing = reports.guessing
        self.reports = reports
        self.task = task
        self.observer = observer

    def probability(self, predictors: Predictors, rows: Rows) -> Derivatives:
        """In closed form, but for the causal observer's trials with both cues."""
        indices = np.arange(len(self.responses))[rows]
        *channels, indices = np.broadcast_arrays(*(predictors[name] for name in CHANNELS), indices)
        values = np.reshape(channels, (len(CHANNELS), -1))
        reports = self.reports.take(indices.ravel())

        n_nodes = np.zeros(indices.size, dtype=int)
        if self.observer == CAUSAL:
            _, log_first_sigma, log_second_sigma, _, _ = values
            log_ratio = log_first_sigma - log_second_sigma
            both = ~np.isnan(reports.cues).any(axis=0)
            if self.task == "same":  # either may be the first, and the noisier gives the smoother integrand
                reports = reports._replace(judged=np.where(both, log_ratio < 0, reports.judged))
            judged_over_other = np.where(reports.judged == 0, log_ratio, -log_ratio)
            n_nodes = _N_NODES[np.searchsorted(np.log(_RATIOS), judged_over_other)] * both

        found = np.empty((1 + len(CHANNELS), indices.size))  # the value, and then the slopes
        for count in np.unique(n_nodes).tolist():
            alike = np.flatnonzero(n_nodes == count)
            found[:, alike] = self._of_responses(values[:, alike], reports.take(alike), count)
        value, *slopes = found.reshape(-1, *indices.shape)
        return Derivatives(value, dict(zip(CHANNELS, slopes, strict=True)), {})

    def _of_responses(self, values: Floats, reports: Reports, n_nodes: int) -> Floats:
        """Each response's probability or density, and then its slopes. With no nodes, in closed form."""
        if self.task != "pointing":
            return self._at(values, reports, n_nodes, report=None, signs=reports.responses)
        if not len(reports.edges):
            return self._at(values, reports, n_nodes, report=reports.responses, signs=None)
        # A difference of the smaller tails loses no digits.
        signs = np.where(reports.responses > np.choose(reports.judged, reports.cues), 1.0, -1.0)
        lower, upper = (self._at(values, reports, n_nodes, edge, signs) for edge in reports.edges)
        return signs * (lower - upper)

    def _at(
        self, values: Floats, reports: Reports, n_nodes: int, report: Floats | None, signs: Floats | None
    ) -> Floats:
        """As `of_estimate`, with slopes in the channels. Without a ``report``, it is the prior's mean."""
        log_odds, *log_sigmas, prior_mean, log_prior = values[:, None] + _STEPS
        # From here on, the judged cue comes first.
        is_first = reports.judged == 0
        sigmas = np.exp(np.where(is_first, log_sigmas, log_sigmas[::-1]))
        cues = np.where(is_first, reports.cues, reports.cues[::-1])[:, None] - prior_mean
        report = np.zeros(1) if report is None else report - prior_mean
        if n_nodes:
            integrand = Integrand.of(cues, sigmas, np.exp(log_prior), log_odds, report)
            return self._integrated(np.array(integrand), n_nodes, signs)

        shown = ~np.isnan(cues)
        reliabilities = sigmas**-2
        reliabilities[1] *= shown[1] * (self.observer == FUSION)
        total = reliabilities.sum(axis=0)
        unit = (total + np.exp(-2 * log_prior)) / np.sqrt(total)  # 1 over the estimate's spread
        z = (reliabilities * np.where(shown, cues, 0)).sum(axis=0) / np.sqrt(total) - report * unit
        made: Floats = normal_density(z) * unit if signs is None else ndtr(signs * z)
        if self.observer == CONSTANT:
            made = np.where(shown[1], expit(reports.responses * log_odds), made)
        made[1:] = (made[1:] - made[0]) / _STEP
        return made

    def _integrated(self, fields: Floats, n_nodes: int, signs: Floats | None) -> Floats:
        """The chain rule, from the integrand's ``fields``: (field, point, trial)."""
        changes = Integrand(*((fields[:, 1:] - fields[:, :1]) / _STEP))._asdict()
        found = np.empty(fields.shape[1:])
        for some in blocks(fields.shape[-1], _NODES_AT_ONCE // n_nodes):
            at = Integrand(*fields[:, 0, some])
            if self.task == "same":
                found[0, some], slopes = of_one_cause(at)
            else:
                found[0, some], slopes = of_estimate(at, n_nodes, None if signs is None else signs[some])
            found[1:, some] = sum(slope * changes[name][:, some] for name, slope in slopes.items())
        if self.task == "same" and signs is not None:
            found *= signs
            found[0] += signs < 0
        return found
