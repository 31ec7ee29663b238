"""A model of the dissimilarities between classes, and its correlation with each sphere's distances."""

from itertools import zip_longest
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, blocks
from idealobserver.core.errors import InputError
from idealobserver.core.labels import matches
from idealobserver.core.options import option
from idealobserver.core.wording import listing
from idealobserver.io.features import as_numbers
from idealobserver.io.media.arrays import opening
from idealobserver.io.paths import split_name
from idealobserver.io.tables.dialects import find_dialect
from idealobserver.stats.block_permutations import block_labellings
from idealobserver.stats.design import TINY

ModelSource: TypeAlias = str | PathLike[str] | pd.DataFrame

# Four classes have only 24 renamings, and a model's symmetries tie many of those.
_FEWEST_CLASSES = 5
# A file's two triangles may have been rounded differently, by up to this share of the model's range.
_ASYMMETRY = 1e-4
# Dissimilarities are all the same if they differ by less than this share of the largest.
_ROUNDING = 1e-9
# The renamed models of one batch hold this many values: 16 MB.
_VALUES_AT_ONCE = 2**21


def read_model(source: ModelSource) -> pd.DataFrame:
    """A symmetric matrix of numbers, with the same labels in the same order on both sides."""
    cells = source if isinstance(source, pd.DataFrame) else _cells(source)
    if cells.shape[1] == len(cells) + 1:  # the rows' labels are in the first column
        cells = cells.set_index(cells.columns[0])
    name = option("model_rdm")
    cure = "Give a square table with the classes' labels in its first row and its first column."
    if cells.shape[0] != cells.shape[1] or cells.empty:
        raise InputError(f"{name} has {cells.shape[0]:,} rows and {cells.shape[1]:,} columns. {cure}")
    order = _positions(list(cells.index), list(cells.columns))
    if order is None:
        raise InputError(
            f"The rows of {name} are {listing(cells.index)}, and its columns {listing(cells.columns)}. {cure}"
        )
    values = np.column_stack([as_numbers(cells.iloc[:, column]) for column in order])
    between = ~np.eye(len(values), dtype=bool)
    labels = [str(label) for label in cells.index]
    if not np.isfinite(values[between]).all():
        row, column = np.argwhere(between & ~np.isfinite(values))[0]
        raise InputError(
            f"{name} has no number for `{labels[row]}` and `{labels[column]}`. Fill both of its triangles."
        )
    pairs_differ = len(values) > 1 and np.ptp(values[between]) > 0
    if pairs_differ and (values.diagonal() >= values.max(axis=1)).all():
        raise InputError(
            f"{name} is highest on its diagonal, as similarities are, which would reverse the map's sign. "
            "Give dissimilarities, such as 1 minus each value, with a diagonal of 0."
        )
    values[~between] = 0
    asymmetry = np.abs(values - values.T)
    if asymmetry.max(initial=0) > _ASYMMETRY * np.ptp(values):
        row, column = np.unravel_index(asymmetry.argmax(), values.shape)
        raise InputError(
            f"{name} is not symmetric: `{labels[row]}` and `{labels[column]}` have {values[row, column]:g} "
            f"one way and {values[column, row]:g} the other. Give each pair one dissimilarity."
        )
    return pd.DataFrame((values + values.T) / 2, labels, labels)


def _cells(source: str | PathLike[str]) -> pd.DataFrame:
    """A file's texts. The reader of trials would pass over the first column, which has no name."""
    if not isinstance(source, str | PathLike):
        raise InputError(f"{option('model_rdm')} needs its labels. Give a CSV file or a DataFrame.")
    path, _ = split_name(source)
    try:
        with opening(path, "a model of dissimilarities", "Save it as a CSV file."):
            dialect = find_dialect(path, has_header=True)
    except InputError as error:
        if not path.is_file():
            raise
        # The reader's own advice is about trials, and names formats that a model cannot have.
        raise InputError(f"`{path.name}` holds no table as text. Save the model as a CSV file.") from error
    columns = zip_longest(*dialect.first_rows, fillvalue="")
    cells = pd.DataFrame([[cell.strip() for cell in column] for column in columns]).T
    cells = cells.set_index(0).replace(dialect.decimal, ".", regex=dialect.decimal == ",")
    header = dialect.header[-cells.shape[1] :]
    if len(header) != cells.shape[1]:
        raise InputError(
            f"`{path.name}` has more cells in a row than labels in its first. Label every column."
        )
    return cells.set_axis(header, axis=1)


def _positions(wanted: list[Any], labels: list[Any]) -> list[int] | None:
    """Where each wanted label is among the others. None unless the two lists hold the same, once each."""
    found = [matches(label, labels) for label in wanted]
    if any(len(each) != 1 for each in found):
        return None
    positions = [labels.index(label) for (label,) in found]
    return positions if sorted(positions) == list(range(len(labels))) else None


class ModelTest:
    """Pearson's r between a model and the distances. Its null renames the classes.

    Shuffled blocks would test only whether a sphere holds any information at all.
    """

    def __init__(self, model: pd.DataFrame, classes: list[str], permutations: int, seed: int) -> None:
        name = option("model_rdm")
        order = _positions(classes, list(model.index))
        if order is None:
            raise InputError(
                f"{name} has the labels {listing(model.index)}, and the classes are {listing(classes)}. Give "
                f"both the same labels, or choose among the classes with {option('classes')}."
            )
        if len(classes) < _FEWEST_CLASSES:
            raise InputError(
                f"{name} has {len(classes)} classes, and its test needs {_FEWEST_CLASSES} to rename. With "
                f"fewer, map the distance of each pair with {option('classes')}."
            )
        self._pairs = np.triu_indices(len(classes), 1)
        matrix = model.to_numpy()[np.ix_(order, order)]
        between = matrix[self._pairs]
        if np.ptp(between) <= _ROUNDING * np.abs(between).max():
            raise InputError(
                f"{name} gives every pair the same dissimilarity, so nothing can correlate with it. Leave it "
                "out: the map `distance` tests that model."
            )
        self._matrix = (matrix - between.mean()) / np.linalg.norm(between - between.mean())
        codes = np.arange(len(classes))
        self.labellings = block_labellings(codes, np.zeros_like(codes), permutations, seed)

    def __call__(self, distances: Floats) -> tuple[Floats, Floats]:
        """Each sphere's correlation, and each renaming's largest. ``distances`` has a row per sphere."""
        centred = distances - distances.mean(axis=1, keepdims=True)
        centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), TINY)
        return centred @ self._matrix[self._pairs], self._largest(centred)

    @property
    def smallest_p(self) -> float:
        """The p of distances that equal the model. A renaming that leaves the model as it is always ties."""
        return self.labellings.p(self._largest(self._matrix[self._pairs][None]))

    def _largest(self, centred: Floats) -> Floats:
        first, second = self._pairs
        renamings = self.labellings.labels.T
        largest = np.empty(renamings.shape[1])
        for batch in blocks(len(largest), _VALUES_AT_ONCE // max(centred.shape)):
            models = self._matrix[renamings[first, batch], renamings[second, batch]]
            largest[batch] = (centred @ models).max(axis=0)
        return largest
