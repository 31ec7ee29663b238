"""Pointing out labels that are kept apart, although one may be a slip for the other."""

from collections.abc import Iterable
from typing import Any
from unicodedata import normalize

import pandas as pd

from idealobserver.core.columns import folded
from idealobserver.core.options import option
from idealobserver.core.wording import listing
from idealobserver.io.expressions.syntax import as_operand
from idealobserver.io.tables.cells import MISSING

_MOST_SHOWN = 3


def near_label_notes(cells: pd.DataFrame, columns: Iterable[str]) -> list[str]:
    """A note for each of these columns that has the like of ``Near``, ``near`` and ``near.``."""
    wanted = set(columns)
    notes = []
    for index, (name, dtype) in enumerate(cells.dtypes.items()):
        if name in wanted and dtype.kind == "O" and (alike := _alike(cells.iloc[:, index].unique())):
            joining = option("derive", f"{name}=lower({as_operand(str(name))})")
            notes.append(
                f"In column `{name}`, these labels are kept apart: "
                f"{'; '.join(map(listing, alike[:_MOST_SHOWN]))}. "
                f"If they mean the same, spell them alike. Where they differ only in case, {joining} does so."
            )
    return notes


def _alike(labels: Iterable[Any]) -> list[list[str]]:
    spellings: dict[str, list[str]] = {}
    for label in labels:
        if isinstance(label, str) and label not in MISSING:
            spellings.setdefault(folded(normalize("NFKC", label)).removesuffix("."), []).append(label)
    return [each for each in spellings.values() if len(each) > 1]
