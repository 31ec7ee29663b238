"""Choices among several responses that have no order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.responses.types import ResponseType, Weighed
from idealobserver.behaviour.terms import Controls, CountBias, History, StateGain
from idealobserver.core.arrays import Bools, Floats, Labels
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.labels import matches
from idealobserver.core.trials import Trials
from idealobserver.io.features import ALTERNATIVES
from idealobserver.model.fitting import Fit
from idealobserver.model.observer_model import Model
from idealobserver.model.responses.choices import Nominal, for_classes
from idealobserver.model.terms import Bias, Features, Term
from idealobserver.stats.design import check_independent, standardised, varies


@dataclass(frozen=True)
class Choices(ResponseType):
    """A class that nobody chose has no part in the model, which leaves the others' odds as they are."""

    name = "nominal"
    family = Nominal
    in_noise_units = False
    has_free_weights = False

    def settings(self) -> dict[str, Any]:
        """No response is the positive one."""
        return {"response_type": self.name, "negative": None, "positive": None, "classes": list(self.labels)}

    def values(self, trials: Trials) -> Labels:
        """The classes that were chosen on these trials, numbered from 0."""
        return trials.coded("response").codes

    def rows(self, trials: Trials) -> dict[str, list[Any]]:
        """Features that each alternative has, and then each of the others for each class."""
        shared = list(trials.source.get(ALTERNATIVES, {}))
        pairs = [*product(shared, [None]), *product(_common(trials), self.labels)]
        return {"feature": [name for name, _ in pairs], "class": [label for _, label in pairs]}

    def weighed(
        self, trials: Trials, evidence: Floats, names: list[str], kept: Bools, terms: Sequence[Term]
    ) -> Weighed:
        """Alternatives' features count only if they differ between the alternatives."""
        chosen = trials.coded("response").labels
        columns = {
            pattern: evidence[:, [names.index(own[str(label)]) for label in chosen]]
            for pattern, own in trials.source.get(ALTERNATIVES, {}).items()
        }
        differences = {pattern: own[:, 1:] - own[:, :1] for pattern, own in columns.items()}
        shared = [pattern for pattern, own in differences.items() if varies(own).any()]
        common = [name for name in _common(trials) if kept[names.index(name)]]
        if not shared and not common:
            raise NotMeasurableError("constant features", "none of them tells the alternatives apart")
        values = evidence[:, [names.index(name) for name in common]]
        has_bias = any(isinstance(term, Bias) for term in terms)
        check_independent(standardised(values, intercept=has_bias)[0], common)
        if shared:
            stacked = np.column_stack([differences[each].ravel() for each in shared])
            check_independent(standardised(stacked)[0], shared)

        features = for_classes(
            Features(parameters=[*shared, *common]),
            chosen,
            len(trials),
            alternatives=np.stack([columns[each] for each in shared], axis=2) if shared else None,
            common=values,
            centred=has_bias,
        )
        fitted = [*product(shared, [None]), *product(common, chosen)]
        rows = zip(*self.rows(trials).values(), strict=True)
        to_rows = np.array([[row == each for each in fitted] for row in rows], dtype=float)
        return Weighed(self.model(trials, [features, *terms]), to_rows)

    def model(self, trials: Trials, terms: Sequence[Term]) -> Model:
        """The multinomial logit with these terms, which must have been `adapted`."""
        return Model(Nominal(self.values(trials)), terms)

    def adapted(self, trials: Trials, terms: Sequence[Term]) -> list[Term]:
        """Each class has its own bias and controls. History and state favour the class that they name."""
        chosen = trials.coded("response").labels
        numbers = np.array([self.labels.index(label) + 1 for label in chosen])[:, None]
        has_bias = any(isinstance(term, Bias) for term in terms)
        adapted: list[Term] = []
        for term in terms:
            if isinstance(term, StateGain):
                named = self._remembered(trials, "state")[:, None, None] == numbers
                if (named != named[:, :1]).any():
                    adapted.append(for_classes(StateGain(), chosen, len(trials), alternatives=1.0 * named))
            elif isinstance(term, History):
                named = np.asarray(term.columns)[:, None] == numbers
                adapted.append(for_classes(term, chosen, len(trials), alternatives=1.0 * named))
            elif not isinstance(term, CountBias):
                each_class = for_classes(term, chosen, len(trials), common=term.columns, centred=has_bias)
                if isinstance(each_class, Controls):  # its table gets a row for each class
                    each_class.rows = each_class.rows.merge(pd.DataFrame({"class": chosen}), how="cross")
                    each_class.measured = each_class.measured.repeat(len(chosen))
                adapted.append(each_class)
        return adapted

    def numbers(self, trials: Trials, fit: Fit, limits: Mapping[str, Floats]) -> dict[str, float]:
        """The biases are in a column for each class."""
        return {Bias.name: np.nan}

    def _remembered(self, trials: Trials, role: str) -> Floats:
        """The class's number from 1, since zero stands for no earlier trial."""
        codes, labels = trials.coded(role)
        numbers: Floats = np.full(len(labels) + 1, np.nan)  # the last serves the code −1 of an empty cell
        for code, label in enumerate(labels):
            if found := matches(label, self.labels):
                numbers[code] = self.labels.index(found[0]) + 1
        return numbers[codes]


def _common(trials: Trials) -> list[str]:
    """The features that belong to no alternative."""
    taken = {name for own in trials.source.get(ALTERNATIVES, {}).values() for name in own.values()}
    return [name for name in trials.names if name not in taken]
