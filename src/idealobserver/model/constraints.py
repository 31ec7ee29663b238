"""Several conditions as one fit, with some parameters fixed and some in common, each with its test."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.status import OK
from idealobserver.model.fitting import NO_CONVERGENCE
from idealobserver.model.newton import MOST_STEPS, covariance_of, maximise
from idealobserver.model.objective import Joint, Objective
from idealobserver.model.profile import Profile
from idealobserver.stats.dependence import Inflation, Part, TrialOrder, inflation, judged_apart

# Every parameter is profiled with all the others refitted, so the work grows with their fourth power.
MOST_PARAMETERS = 400
# Bounds the memory: each parameter that is profiled holds an information matrix of all of them.
_CELLS_AT_ONCE = 2**20
# In squared standard errors. The last step then moves no estimate by more than 3e-5 of one.
_TOLERANCE = 1e-9
# A step ends at the first bound that it meets, so each parameter may need a few of its own.
_STEPS_PER_PARAMETER = 2


class Member(NamedTuple):
    """One condition's likelihood, in the units in which its parameters are fixed or shared.

    Attributes
    ----------
    objective : Objective
    peak, free : array, shape (n_parameters,)
        Its own fit.
    names : mapping of name to indices
        The parameters that a constraint can name.
    trials : int array
        Where its trials stand, in order of time, among those of all the members.
    rows : int array, optional
        Each trial's row of the objective, where rows are counts.
    order : TrialOrder, optional
        Of its own trials.
    """

    objective: Objective
    peak: Floats
    free: Bools
    names: Mapping[str, Ints]
    trials: Ints
    rows: Ints | None = None
    order: TrialOrder = TrialOrder()


class Constrained:
    """The members' joint peak. Raises `NotMeasurableError` if there is none.

    Parameters
    ----------
    members : sequence of Member
    order : TrialOrder
        Of all their trials.
    fixed : mapping of name to value
    common : sequence of str

    Attributes
    ----------
    indices : list of int arrays
        Where each member's parameters are among the joint ``parameters``.
    """

    def __init__(
        self, members: Sequence[Member], order: TrialOrder, fixed: Mapping[str, float], common: Sequence[str]
    ) -> None:
        self.members = members
        self.order = order
        if order.conditions is None:
            self.order = order.with_conditions([member.trials for member in members])
        self.fixed = fixed
        self.common = common

        # Every parameter gets a number of its own, and then a common one takes the first member's.
        ends = np.cumsum([len(member.peak) for member in members])
        numbers = np.split(np.arange(ends[-1]), ends[:-1])
        for name in common:
            shared = numbers[0][members[0].names[name]]
            for member, own in zip(members, numbers, strict=True):
                if len(member.names[name]) != len(shared):
                    raise NotMeasurableError(
                        "unlike conditions", f"`{name}` does not have the same parts in all"
                    )
                own[member.names[name]] = shared
        every = np.unique(np.concatenate(numbers), return_inverse=True)[1]
        self.indices = np.split(every, ends[:-1])
        if every.max() >= MOST_PARAMETERS:
            raise NotMeasurableError(
                "too many parameters",
                f"one fit takes at most {MOST_PARAMETERS}. Use fewer conditions or features",
            )

        self.objective = Joint([member.objective for member in members], self.indices)
        start = np.bincount(every, np.concatenate([member.peak for member in members])) / np.bincount(every)
        self.free: Bools = np.bincount(every, np.concatenate([member.free for member in members])) > 0
        for name, value in fixed.items():
            start[self._named(name)] = value
            self.free[self._named(name)] = False
        start = np.where(self.free, np.clip(start, self.objective.lower, self.objective.upper), start)
        most_steps = MOST_STEPS + _STEPS_PER_PARAMETER * len(start)
        found = maximise(self.objective, start[None], self.free, tolerance=_TOLERANCE, most_steps=most_steps)
        if not found.converged[0]:
            raise NotMeasurableError(
                NO_CONVERGENCE, "with these parameters fixed or common, there is no finite fit"
            )
        self.parameters = found.parameters[0]
        self.value = float(found.value[0])
        interior = self.free & self.objective.interior(self.parameters)
        self.covariance = covariance_of(found.information[0], interior)

    @cached_property
    def influence(self) -> Floats:
        """How much each trial moves each joint parameter: (n_parameters, n_trials)."""
        n_trials = sum(len(member.trials) for member in self.members)
        influence = np.zeros((len(self.parameters), n_trials))
        for member, own in zip(self.members, self.indices, strict=True):
            scores = member.objective.scores(self.parameters[own])
            if member.rows is not None:
                scores = scores[:, member.rows]
            influence[:, member.trials] = self.covariance[:, own] @ scores
        return influence

    @property
    def parts(self) -> list[Part]:
        """Each member's own parameters and trials."""
        unshared = np.bincount(np.concatenate(self.indices)) == 1
        pairs = zip(self.members, self.indices, strict=True)
        return [Part(own[unshared[own]], member.trials, member.order) for member, own in pairs]

    @cached_property
    def inflation(self) -> Inflation:
        """The inflation of each joint parameter's variance."""
        return judged_apart(inflation(self.influence, self.order), self.influence, self.parts)

    def limits(self, radius: Floats | None = None, **search: Any) -> Floats:
        """All the profile-likelihood intervals: rows low and high, with NaN for a fixed parameter.

        By default the ``radius`` allows for dependence between trials. ``search`` goes to `Profile.limits`.
        """
        if radius is None:
            radius = self.inflation.radius
        profile = Profile(self.objective, self.parameters, self.free)
        limits = np.full((2, len(self.free)), np.nan)
        free = np.flatnonzero(self.free)
        for part in blocks(len(free), _CELLS_AT_ONCE // len(self.free) ** 2):
            limits[:, free[part]] = profile.limits(free[part].tolist(), radius=radius[free[part]], **search)
        return limits

    def tests(self, least: Inflation | None = None) -> list[dict[str, Any]]:
        """A row of the table ``comparisons`` for each constraint.

        Other fixed parameters stay fixed. Other common ones are set free, since one that is wrongly common
        would make the rest differ to make up for it.

        ``least`` is an inflation that is known otherwise, as overdispersion is.
        """
        rows = []
        for name in [*self.fixed, *self.common]:
            row: dict[str, Any] = {"parameter": name, "statistic": np.nan, "df": np.nan, "p": np.nan}
            try:
                row |= self._test(name, least or Inflation.none(1)) | {"status": OK}
            except NotMeasurableError as error:
                row["status"] = error.reason
            rows.append(row)
        return rows

    def _named(self, name: str) -> Ints:
        """The joint parameters of this name, member by member."""
        pairs = zip(self.members, self.indices, strict=True)
        return np.concatenate([own[member.names[name]] for member, own in pairs])

    def _test(self, name: str, least: Inflation) -> dict[str, float]:
        """The likelihood ratio test of one constraint: the fit with it ``held``, against it ``lifted``."""
        fixed = {other: value for other, value in self.fixed.items() if other != name}
        lifted = Constrained(self.members, self.order, fixed, [])
        common = [name] if name in self.common else []
        held = self
        if common != list(self.common):
            held = Constrained(self.members, self.order, self.fixed, common)
        contrasts = lifted.influence[lifted._named(name)]
        if common:
            by_member = contrasts.reshape(len(self.members), -1, contrasts.shape[1])
            contrasts = np.concatenate(by_member[1:] - by_member[0])
        df = len(contrasts)
        # As their mean and their differences, since a drift that they share is all in the mean.
        contrasts = scipy.linalg.helmert(df, full=True) @ contrasts
        widest = inflation(contrasts, self.order).at_least(least)
        statistic, p = widest.ratio_test(2 * (lifted.value - held.value), df)
        return {"statistic": statistic, "df": float(df), "p": p}
