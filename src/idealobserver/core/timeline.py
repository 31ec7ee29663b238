"""Where trials stood in the experiment. Both records are indexed by trial, as the arrays of `Trials` are."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from idealobserver.core.arrays import Floats, Ints, Labels


@dataclass(frozen=True)
class Timeline:
    """All the trials before any was dropped, since one that is left out still came before the next.

    ``rows`` says where each remaining trial stands among them.
    """

    table: pd.DataFrame
    response: Labels | None
    state: Labels | None
    rows: Ints

    def __getitem__(self, trials: Any) -> "Timeline":
        return replace(self, rows=self.rows[trials])


@dataclass(frozen=True)
class Context:
    """What went with each trial, apart from its stimulus.

    Attributes
    ----------
    times : int array, shape (n_trials,)
        They rise with time, and tell apart all the trials of an analysis, whatever their groups.
    blocks : int array or None
    history, controls : array of shape (n_trials, n_columns), or None
    lags : tuple of (what, lag)
        One for each column of ``history``.
    control_names : tuple of str
    """

    times: Ints
    blocks: Ints | None = None
    history: Floats | None = None
    controls: Floats | None = None
    lags: tuple[tuple[str, int], ...] = ()
    control_names: tuple[str, ...] = ()

    def __getitem__(self, trials: Any) -> "Context":
        arrays = {name: getattr(self, name) for name in ("times", "blocks", "history", "controls")}
        return replace(self, **{name: each[trials] for name, each in arrays.items() if each is not None})
