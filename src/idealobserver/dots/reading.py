"""Recorded dot positions, read back as trials."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.columns import folded
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.result import load
from idealobserver.core.trials import empty_cell
from idealobserver.core.wording import listing
from idealobserver.dots.position_rows import positions_from_rows
from idealobserver.dots.random_dots import RandomDots
from idealobserver.dots.stimulus.display import Display
from idealobserver.dots.stimulus.trials import DotTrials, checked_positions, positions_shape
from idealobserver.io.expressions.derived import Derive, add_derived, derivations
from idealobserver.io.labels import read_responses
from idealobserver.io.media.arrays import map_array
from idealobserver.io.paths import only_match
from idealobserver.io.presentations import shown_indices, with_conditions
from idealobserver.io.roles import Role, TrialTable
from idealobserver.io.tables.cells import Table
from idealobserver.io.tables.reading import Source, read_table
from idealobserver.io.where import Filter, Where, criteria

# The columns of a table of presentations that the analyses look for, under these spellings.
_KNOWN = ("trial", "coherence", "direction_deg", "displacement_deg", "state")


def read_dots(
    source: Source,
    *,
    stimulus: RandomDots | None = None,
    pixels_per_degree: float | None = None,
    table: Source | None = None,
    response: str | None = None,
    derive: Derive = None,
    where: Where = None,
    positive: object = None,
) -> DotTrials:
    """Read dot positions, and the responses that were given to them.

    Parameters
    ----------
    source : path or DataFrame
        A folder from `make`; a .npy array shaped as in `DotTrials`; or a table with one row per dot and
        frame, and the columns ``trial``, ``frame``, ``x`` and ``y`` (or ``x_deg`` and ``y_deg``), and
        ``interval`` if there are two. Trial numbers may start anew for each participant, session, run or
        block. Frames may differ in their numbers of dots.
    stimulus : RandomDots, optional
        What was shown, for the observers that need to know. A folder has its own.
    pixels_per_degree : float, optional
        Give this if the positions are in pixels. Otherwise they are taken to be in degrees.
    table : path or DataFrame, optional
        One row per presentation. Its ``trial`` column names the positions that were shown, from 1 for an
        array. The trials are then its rows, so several people may have seen one stimulus. It may give each
        one's ``coherence``, ``direction_deg`` and ``state``.
    response : str, optional
        The column of responses in ``table``.
    derive, where, positive : optional
        As in `read_trials`.

    Returns
    -------
    DotTrials
        With the positions in degrees, and any responses.

    See Also
    --------
    predict, fit : Compare the responses with the slow-and-smooth model.
    energy : Measure the dots' motion energy.

    Examples
    --------
    >>> rows = pd.DataFrame({"trial": 1, "frame": [1, 1, 2], "x": [0.0, 1.0, 0.5], "y": 0.0})
    >>> read_dots(rows)
    <DotTrials: 1 trial of 2 frames, 2 dots>
    """
    recording = read_recording(source, pixels_per_degree=pixels_per_degree)
    if stimulus is not None:
        recording = replace(recording, stimulus=stimulus, moves=None)
    stored = _stored(recording)
    if table is not None:
        trials = _presented(recording, stored, table, response, derive, where)
        trials.positive = positive
        return trials
    if response is not None or positive is not None:
        raise InputError(f"{option('response')} names a column of a table of responses. Give that table too.")
    conditions = Table(stored.table, "the trials")
    add_derived(derivations(derive), conditions)
    stored.table = conditions.cells
    return Filter(conditions, criteria(where)).apply(stored)


@dataclass(frozen=True)
class Recording:
    """Stored dots, whose positions are read only when they are asked for.

    Attributes
    ----------
    source : array or path
        The positions, shaped as in `DotTrials` apart perhaps from the intervals' axis; or their .npy file.
    table : DataFrame
        A row for each trial.
    keys : tuple of str
        Its columns that together name a trial.
    """

    source: Floats | Path
    shape: tuple[int, ...]
    table: pd.DataFrame
    keys: tuple[str, ...] = ("trial",)
    stimulus: Display | None = None
    moves: NDArray[np.int8] | None = None
    frame_coherence: Floats | None = None
    pixels_per_degree: float | None = None
    file: str | None = None
    notes: tuple[str, ...] = ()

    def positions(self, trials: Ints | slice) -> Floats:
        """Those of some trials, in degrees. A file is mapped anew, so that none of it stays in memory."""
        if isinstance(self.source, Path):
            stored = np.array(map_array(self.source)[trials])
        else:
            stored = self.source[trials]
        positions = checked_positions(stored)
        if np.isinf(positions).any():
            raise InputError("Some positions are infinite. Leave those dots out, or empty their cells.")
        return positions if self.pixels_per_degree is None else positions / self.pixels_per_degree


def read_recording(source: Source | DotTrials, *, pixels_per_degree: float | None = None) -> Recording:
    """The dots of a folder, an array, a table of positions, or trials in memory."""
    if pixels_per_degree is not None and not 0 < pixels_per_degree < np.inf:
        raise InputError(f"{option('pixels_per_degree')} is {pixels_per_degree}. Give a positive number.")
    source = only_match(source)
    path = Path(source).expanduser() if isinstance(source, str | PathLike) else None
    if isinstance(source, DotTrials):
        given = {"state": source.state, "response": source.response}
        table = source.table.assign(**{name: values for name, values in given.items() if values is not None})
        if "trial" not in table or not table["trial"].is_unique:
            table = table.assign(trial=np.arange(1, len(table) + 1))
        recording = Recording(source.positions, source.positions.shape, table, stimulus=source.stimulus)
    elif path is not None and path.is_dir():
        made = load(path)
        if made.kind != "dots" or pixels_per_degree is not None:
            raise InputError(
                f"Name a folder that `dots make` wrote, without {option('pixels_per_degree')}, or a file in "
                f"`{source}`."
            )
        positions = made.arrays["positions"]
        stimulus = RandomDots(**made.settings["stimulus"])
        recording = Recording(
            positions,
            positions.shape,
            made.tables["trials"],
            stimulus=stimulus,
            moves=made.arrays["moves"],
            frame_coherence=made.arrays.get("frame_coherence"),
        )
    elif path is not None and path.suffix.lower() == ".npy":
        shape = positions_shape(map_array(path))
        recording = Recording(path, shape, pd.DataFrame({"trial": np.arange(1, shape[0] + 1)}))
    else:
        rows = read_table(source, numbers=["x", "y", "x_*", "y_*"])
        positions, keys = positions_from_rows(rows)
        notes = tuple(rows.notes)
        if len(keys.columns) > 1:
            notes += (f"Trial numbers recur, so a trial is known by {listing(keys.columns)}.",)
        recording = Recording(positions, positions.shape, keys, tuple(keys.columns), notes=notes)
    return replace(recording, pixels_per_degree=pixels_per_degree, file=None if path is None else path.name)


def _stored(recording: Recording) -> DotTrials:
    """A trial for each stored stimulus."""
    trials = DotTrials(
        recording.positions(slice(None)),
        stimulus=recording.stimulus,
        moves=recording.moves,
        state=recording.table.get("state"),
        table=recording.table,
    )
    trials.frame_coherence = recording.frame_coherence
    trials.keys = recording.keys
    trials.notes = recording.notes
    trials.source["table"] = recording.file
    return trials


def presentations(
    recording: Recording, source: Source, response: str | None, derive: Derive, where: Where
) -> tuple[TrialTable, Ints, pd.DataFrame]:
    """A table's rows, the stored trial that each names (or −1), and its columns with that trial's."""
    roles = {"response": Role(response, "response", read_responses)}
    rows = TrialTable(source, roles, derive=derive, where=where, numeric=["coherence"])
    indices = shown_indices(rows.table, recording.table[list(recording.keys)], rows.wanted)
    others = [name for name in rows.table.columns if name != rows.columns.get("response")]
    spellings = {name: folded(name) for name in others if folded(name) in _KNOWN}
    cells = rows.table.cells.rename(columns=spellings)
    shown = recording.table.iloc[np.maximum(indices, 0)]
    return rows, indices, with_conditions(cells, shown)


def _presented(
    recording: Recording,
    stored: DotTrials,
    source: Source,
    response: str | None,
    derive: Derive,
    where: Where,
) -> DotTrials:
    """A trial for each row of a table, with the positions that it names."""
    rows, indices, cells = presentations(recording, source, response, derive, where)
    shown = stored.take(np.maximum(indices, 0))  # rows that name no trial are dropped below
    state = shown.state
    if state is None and "state" in cells:
        state = cells["state"].to_numpy()
    trials = DotTrials(
        shown.positions,
        stimulus=shown.stimulus,
        moves=shown.moves,
        frame_coherence=shown.frame_coherence,
        state=state,
        response=rows.values.get("response"),
        table=cells,
    )
    trials = rows.finished(trials, source={**stored.source, "responses": rows.table.file})
    trials.keys = stored.keys
    trials.notes = (*stored.notes, *trials.notes)
    return trials.drop((indices < 0)[rows.wanted], empty_cell("trial"))
