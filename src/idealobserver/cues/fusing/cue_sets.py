"""The sets of cues that trials show: each cue alone, and their combinations."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from idealobserver.core.arrays import Bools, Ints
from idealobserver.core.trials import Trials

# The indices of the cues that were shown together.
Cues: TypeAlias = tuple[int, ...]


def with_singles(cues: Cues) -> list[Cues]:
    """Each cue alone, then their combination."""
    return [*((cue,) for cue in cues), cues]


def set_codes(shown: Bools) -> Ints:
    """Each trial's set of cues as one whole number, with a bit for each cue."""
    codes: Ints = shown @ (1 << np.arange(shown.shape[1]))
    return codes


def combinations_in(trials: Trials) -> list[Cues]:
    """The sets of cues that were shown together, largest first. If there are none, all the cues."""
    assert trials.shown is not None
    _, first_rows = np.unique(set_codes(trials.shown), return_index=True)
    sets = [tuple(np.flatnonzero(shown).tolist()) for shown in trials.shown[first_rows]]
    combined = [cues for cues in sets if len(cues) > 1]
    if not combined:
        return [tuple(range(len(trials.names)))]
    return sorted(combined, key=lambda cues: (-len(cues), cues))


def rows_of_sets(shown: Bools, combinations: Sequence[Cues]) -> dict[Cues, Bools]:
    """For each cue alone and then each combination, the trials that show just those cues."""
    every_cue = range(shown.shape[1])
    singles = [(cue,) for cue in every_cue]
    return {cues: (shown == np.isin(every_cue, cues)).all(axis=1) for cues in [*singles, *combinations]}
