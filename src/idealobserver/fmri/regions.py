"""The regions of an atlas, each analysed alone, and their rows gathered into tables."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.status import Reason
from idealobserver.core.trials import Trials
from idealobserver.fmri.patterns import Patterns
from idealobserver.fmri.reading.scans import Scans
from idealobserver.stats.block_permutations import Labellings
from idealobserver.stats.resampling import max_statistic_p

Row: TypeAlias = dict[str, Any]
Found = TypeVar("Found")

NO_VOXELS = Reason("no usable voxels", "all of this region's are constant or have missing values")


@dataclass
class Region:
    """The rows that one set of voxels gave, by the name of their table. ``number`` is in the atlas."""

    number: int | None
    rows: defaultdict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    frames: defaultdict[str, list[pd.DataFrame]] = field(default_factory=lambda: defaultdict(list))
    tests: defaultdict[str, list[tuple[Row, Floats]]] = field(default_factory=lambda: defaultdict(list))

    def add(self, table: str, row: Row) -> None:
        """Add a row to a table."""
        self.rows[table].append(self._cell | row)

    def add_test(self, table: str, row: Row, labellings: Labellings, statistics: Floats) -> None:
        """Add a row whose ``p`` is to be corrected over that table. Each labelling has its statistic."""
        self.add(table, row)
        if len(labellings.drawn):
            self.tests[table].append((self.rows[table][-1], statistics[np.append(0, labellings.drawn)]))

    def add_columns(self, table: str, columns: Row) -> None:
        """Add many rows to a table at once."""
        self.frames[table].append(pd.DataFrame(self._cell | columns))

    @property
    def _cell(self) -> Row:
        return {} if self.number is None else {"region": self.number}


def region_voxels(trials: Trials, patterns: Patterns) -> dict[int | None, Ints]:
    """Each region's positions among the usable voxels. Without an atlas there is one, with no number."""
    if not isinstance(trials, Scans) or trials.regions is None:
        return {None: np.arange(len(patterns.columns))}
    region_of = trials.regions[patterns.columns]
    return {int(number): np.flatnonzero(region_of == number) for number in np.unique(trials.regions)}


def each_region(
    analyse: Callable[[int | None, Patterns, Jobs], Found],
    patterns: Patterns,
    voxels_of: dict[int | None, Ints],
    jobs: Jobs,
) -> list[Found]:
    """Call ``analyse(number, patterns, jobs)`` for every region."""
    if len(voxels_of) == 1:  # the workers go to its folds, and its patterns need no copy
        inner_jobs = jobs
        items = ((number, patterns) for number in voxels_of)
    else:
        inner_jobs = 1
        items = ((number, patterns.of_voxels(own)) for number, own in voxels_of.items())
    return run_each(
        lambda item: analyse(*item, inner_jobs), items, total=len(voxels_of), jobs=jobs, description="Regions"
    )


def region_tables(regions: Sequence[Region]) -> dict[str, pd.DataFrame]:
    """All the regions' rows, with each table's p-values corrected over them all."""
    for name in dict.fromkeys(name for region in regions for name in region.tests):
        _correct([each for region in regions for each in region.tests[name]])
    rows: defaultdict[str, list[Row]] = defaultdict(list)
    frames: defaultdict[str, list[pd.DataFrame]] = defaultdict(list)
    for region in regions:
        for name, own in region.rows.items():
            rows[name] += own
        for name, own_frames in region.frames.items():
            frames[name] += own_frames
    tables = {}
    for name, own in rows.items():
        fullest = max(own, key=len)  # it orders the columns, since a region without voxels has few cells
        tables[name] = pd.DataFrame(own, columns=list(fullest))
    return tables | {name: pd.concat(parts, ignore_index=True) for name, parts in frames.items()}


def _correct(tests: list[tuple[Row, Floats]]) -> None:
    """Fill in p-values corrected by the largest z-score under shared permutations."""
    statistics = np.column_stack([own for _, own in tests])
    for (row, _), p in zip(tests, max_statistic_p(statistics[0], statistics[1:]), strict=True):
        # A test's own p may be exact, while the corrected one always comes from the random draws.
        row["p_corrected"] = row["p"] if len(tests) == 1 else max(row["p"], float(p))
