"""Maps with participants as the unit: their mean image, and its contrasts between and within them."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from idealobserver.behaviour.population.cohort import Cohort
from idealobserver.behaviour.population.reading import Study
from idealobserver.behaviour.templates.experiment import Experiment
from idealobserver.behaviour.templates.maps import n_significant
from idealobserver.behaviour.templates.pixel_tests import Smoother, default_scales
from idealobserver.behaviour.templates.scores.responses import LEAST_VARIANCE
from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.labels import combined
from idealobserver.core.status import OK
from idealobserver.model.population.design import Comparison
from idealobserver.stats.participant_permutations import ParticipantContrast

_COLUMNS = ("n_participants", "scale", "peak_at", "t", "df", "p", "n_significant")


class PopulationMap(NamedTuple):
    """A row of ``population_tests``, and maps shaped as a stimulus. t and p are at the best scale."""

    row: dict[str, Any]
    image: Floats
    t: Floats
    p_corrected: Floats


class _Question(NamedTuple):
    """What is asked of the cells' images.

    Attributes
    ----------
    loadings : array, shape (n_cells,)
        Each cell's weight in its participant's one image. Whoever has none takes no part.
    groups, covariates, contrast : arrays
        As in `ParticipantContrast`, for everyone.
    """

    loadings: Floats
    groups: Ints
    covariates: Floats
    contrast: Floats


class CellImages:
    """A classification image for each participant and condition. The compared column is one more factor.

    Each is scaled by its own slope, so that a change of criterion alone makes no difference. They are not
    the smooth templates, whose prior shrinks those with fewer trials more.
    """

    def __init__(self, experiment: Experiment, study: Study) -> None:
        self.experiment = experiment
        plan = experiment.plan
        trials = copy(experiment.trials)
        if plan.compare is not None and plan.compare not in study.by:
            labels = np.array(plan.compared, dtype=object)[experiment.later.astype(int)]
            trials.table = trials.table.assign(**{plan.compare: labels})
            study = replace(study, by=[*study.by, plan.compare])
        self.cohort = Cohort(trials, study)
        self.design = self.cohort.design

    def tested(self, asked: str | Comparison) -> PopulationMap:
        """The mean of the participants' ``"template"`` or ``"difference"``, or a comparison with one sum."""
        try:
            question = self._of_mean(asked) if isinstance(asked, str) else self._of_comparison(asked)
            return self._test(question)
        except NotMeasurableError as error:
            empty = self.experiment.empty_image()
            row = {**dict.fromkeys(_COLUMNS, np.nan), "peak_at": "", "status": error.reason}
            return PopulationMap(row, empty, empty, empty)

    def _of_mean(self, name: str) -> _Question:
        people = self.design.participants
        loadings = 1.0 * self._measured
        if name == "difference":
            first_trials = np.unique(self.cohort.cells, return_index=True)[1]
            pairs = self.experiment.observers[first_trials]
            has_both = np.bincount(pairs, loadings)[pairs] == 2
            loadings = has_both * np.where(self.experiment.later[first_trials], 1.0, -1.0)
        loadings /= np.maximum(np.bincount(people, loadings > 0), 1)[people]
        n_people = self.design.n_participants
        return _Question(loadings, np.zeros(n_people, dtype=int), np.zeros((n_people, 0)), np.ones(1))

    def _of_comparison(self, comparison: Comparison) -> _Question:
        """Split the conditions' weights into a sum within each participant, and a contrast between groups."""
        if not len(comparison.weights):
            raise NotMeasurableError(
                "confounded", "these levels were never tested at the same levels of the other factors"
            )
        design = self.design
        people = design.participants
        groups = design.group[people]
        n_groups = groups.max() + 1
        weights = np.zeros((n_groups, len(design.within_coding)))
        weights[groups, design.within] = comparison.weights[0, design.condition]
        # A group's last weight is that of the later level within participants, so it has the group's sign.
        signs = np.array([np.sign(own[own != 0][-1]) if own.any() else 0 for own in weights])
        between = signs * np.abs(weights).sum(axis=1)
        loadings = self._measured * weights[groups, design.within] / np.where(signs, between, 1)[groups]
        is_complete = np.bincount(people, loadings != 0) == np.count_nonzero(weights, axis=1)[design.group]
        loadings *= is_complete[people]

        covariates = design.predictors[:, n_groups:]
        contrast = np.append(between, np.zeros(covariates.shape[1]))
        if comparison.covariate is not None:
            per_unit = design.of_conditions(comparison.covariate)[0][0]
            contrast = per_unit * between.sum()
        return _Question(loadings, design.group, covariates, contrast)

    def _test(self, question: _Question) -> PopulationMap:
        plan = self.experiment.plan
        people = self.design.participants
        present = np.unique(people[question.loadings != 0])
        contrast = ParticipantContrast(
            question.groups[present],
            question.covariates[present],
            question.contrast,
            n_permutations=plan.n_permutations,
            seed=plan.seed,
        )
        images = (present[:, None] == people) * question.loadings @ self._images  # (class, person, check)
        varies = self.experiment.mapped.varies  # a blur spills into pixels without any noise
        blurred = np.hstack([own * varies for each in self._smoother.each(images) for own in each])
        weights = np.zeros(self.design.n_participants)
        weights[present] = contrast.weights
        found = contrast.test(blurred, self._shared_variances(weights[people] * question.loadings))

        n_scales = len(self._smoother.scales)
        best = int(np.abs(found.t).reshape(n_scales, -1).max(axis=1).argmax())
        t = self.experiment.image(found.t.reshape(n_scales, -1)[best], 0)
        p = self.experiment.image(found.p_corrected.reshape(n_scales, -1)[best], 1)
        peak = int(np.abs(t).argmax())
        row = {
            "n_participants": len(present),
            "scale": self._smoother.scales[best],
            **self.experiment.location(peak),
            "t": t.flat[peak],
            "df": found.df,
            "p": p.min(),
            "n_significant": n_significant(p),
            "status": OK,
        }
        return PopulationMap(row, self.experiment.image(contrast.weights @ images), t, p)

    def _shared_variances(self, cell_weights: Floats) -> Floats | float:
        """What stimuli that several people saw add to the variance of this sum of images, at each scale.

        A pixel that goes with a used one by chance, in those stimuli, does so for everyone who saw them.
        """
        noise = self.experiment.mapped
        if self._viewings.max() == noise.repeats.stimuli.max():
            return 0.0
        between_people = []
        for terms in cell_weights[self.cohort.cells] * self._trial_weights:
            totals = noise.per_stimulus(terms)
            own_totals = np.bincount(self._viewings, terms * noise.repeats.signs)
            between_people.append([max(totals @ totals - own_totals @ own_totals, 0)])
        return np.ravel(np.array(between_people) * self._pixel_variances[:, None])

    @cached_property
    def _viewings(self) -> Ints:
        """A number for each trial, which one participant's passes of one stimulus share."""
        cells = self.cohort.cells
        return combined(len(cells), self.design.participants[cells], self.experiment.mapped.repeats.stimuli)

    @cached_property
    def _pixel_variances(self) -> Floats:
        noise = self.experiment.mapped
        return self._smoother.squares(noise, np.full(noise.n_trials, 1 / noise.df))

    @cached_property
    def _smoother(self) -> Smoother:
        shape = self.experiment.mapped.shape
        scales = self.experiment.plan.scales
        return Smoother(shape, default_scales(shape) if scales is None else scales)

    @cached_property
    def _measured(self) -> Floats:
        """1 for the cells in which the response varied, however little it followed the stimuli."""
        scores = self.experiment.baseline.scores
        variances = np.max([np.bincount(self.cohort.cells, each.residuals**2) for each in scores], axis=0)
        measured: Floats = 1.0 * (variances >= LEAST_VARIANCE)
        return measured

    @cached_property
    def _trial_weights(self) -> Floats:
        """Each trial's weight in its cell's image: shape (n_scores, n_trials)."""
        return np.array([each.per_slope(self.cohort.cells) for each in self.experiment.baseline.scores])

    @cached_property
    def _images(self) -> Floats:
        """Each cell's classification image: shape (n_scores, n_cells, n_checks)."""
        noise = self.experiment.mapped
        entries = (self.cohort.cells, np.arange(noise.n_trials))
        images: Floats = np.array(
            [noise.sums(sparse.csc_array((each, entries))) for each in self._trial_weights]
        )
        return images * noise.varies
