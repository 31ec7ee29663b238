"""How labels are ordered and matched: ``2`` before ``10``, and ``1`` the same as ``1.0``."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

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
    return number if math.isfinite(number) and abs(number) < 2**53 and "_" not in text else text


def encode(values: ArrayLike) -> tuple[Ints, list[Any]]:
    """Number each value by its label's place in sort order (-1 if missing), and list the labels."""
    codes, found = pd.factorize(np.asarray(values))
    labels = [label.item() if isinstance(label, np.generic) else label for label in found.tolist()]
    keys = [(isinstance(key := label_key(label), str), key, str(label)) for label in labels]
    order = sorted(range(len(labels)), key=keys.__getitem__)
    places = np.full(len(labels) + 1, -1)
    places[order] = np.arange(len(labels))
    return places[codes], [labels[index] for index in order]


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
