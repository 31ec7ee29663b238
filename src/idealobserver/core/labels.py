"""How labels are ordered and matched: ``2`` before ``10``, and ``1`` the same as ``1.0``."""

import math
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Bools, Ints, Labels
from idealobserver.core.columns import folded


def label_key(label: object) -> float | str:
    """What a label means, whatever its type, case and stray spaces."""
    text = folded(str(label))
    if text in ("true", "false"):
        return float(text == "true")
    try:
        number = float(text)
    except ValueError:
        return text
    # float() also reads 1_2 as 12, and rounds long identifiers together.
    is_exact = math.isfinite(number) and abs(number) < 2**53 and "_" not in text
    return number if is_exact else text


class Coded(NamedTuple):
    """A column of labels as numbers.

    Attributes
    ----------
    codes : array, shape (n_trials,)
        Each trial's index in ``labels``, or −1 if it has none.
    labels : list
        Those that occur, in sort order.
    """

    codes: Ints
    labels: list[Any]

    @property
    def counts(self) -> dict[Any, int]:
        """The number of trials with each label."""
        return dict(zip(self.labels, _sizes(self.codes, len(self.labels)).tolist(), strict=True))

    def means(self, label: object) -> Bools:
        """On which trials the label is this one, however it is spelled."""
        meant = matches(label, self.labels)
        return np.array([*(each in meant for each in self.labels), False])[self.codes]

    def of_rows(self, rows: Bools | Ints | slice) -> "Coded":
        """What `encode` would give for these trials alone."""
        codes = self.codes[rows]
        occurs = _sizes(codes, len(self.labels)) > 0
        if occurs.all():
            return Coded(codes, self.labels)
        renumbered = np.append(np.cumsum(occurs) - 1, -1)
        return Coded(renumbered[codes], list(compress(self.labels, occurs)))


def _sizes(codes: Ints, n_labels: int) -> Ints:
    """The number of trials with each code but −1."""
    return np.bincount(codes + 1, minlength=n_labels + 1)[1:]


def encode(values: ArrayLike) -> Coded:
    """Number each value by its label's position in sort order: numbers by size, and then words."""
    codes, found = pd.factorize(np.asarray(values))
    labels = found.tolist()
    if found.dtype.kind in "iuf":  # measurements can have as many values as there are trials
        order = np.argsort(found).tolist()
    else:
        labels = [label.item() if isinstance(label, np.generic) else label for label in labels]
        order = sorted(range(len(labels)), key=lambda index: _sort_key(labels[index]))
    positions = np.full(len(labels) + 1, -1)  # the last serves the code −1
    positions[order] = np.arange(len(labels))
    return Coded(positions[codes], [labels[index] for index in order])


def _sort_key(label: object) -> tuple[bool, float | str, str]:
    key = label_key(label)
    return isinstance(key, str), key, str(label)


def combined(n_trials: int, *columns: ArrayLike | None) -> Ints:
    """Number, from 0, the combinations of labels that occur in these columns."""
    codes = np.zeros(n_trials, dtype=np.intp)
    for column in columns:
        if column is not None:
            own, labels = pd.factorize(np.asarray(column), use_na_sentinel=False)
            codes = pd.factorize(codes * len(labels) + own)[0]
    return codes


def decode(labels: Sequence[Any], codes: Ints | Bools) -> Labels:
    """The label of each code. Labels of mixed types keep their own."""
    kind = None if len(set(map(type, labels))) == 1 else object
    values: Labels = np.array(labels, dtype=kind)[codes.astype(np.intp, copy=False)]
    return values


def matches(wanted: object, labels: Iterable[Any]) -> list[Any]:
    """The labels that a user means: those spelled exactly so, or else those of the same meaning."""
    labels = list(labels)
    exact = [label for label in labels if str(label) == str(wanted)]
    return exact or [label for label in labels if label_key(label) == label_key(wanted)]
