"""What an analysis has found so far: tables, arrays and warnings, before they become a `Result`."""

from dataclasses import dataclass, field
from warnings import warn

import pandas as pd

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import IdealObserverWarning


@dataclass(frozen=True)
class Findings:
    """Tables and warnings. ``by`` names the group columns of each table. Groups' arrays are stacked."""

    tables: dict[str, pd.DataFrame]
    warnings: list[IdealObserverWarning] = field(default_factory=list)
    by: list[str] = field(default_factory=list)
    arrays: dict[str, Floats] = field(default_factory=dict)

    @staticmethod
    def joined(*parts: "Findings") -> "Findings":
        """All the parts' tables, warnings and arrays."""
        tables = {name: table for part in parts for name, table in part.tables.items()}
        arrays = {name: array for part in parts for name, array in part.arrays.items()}
        warnings = [warning for part in parts for warning in part.warnings]
        return Findings(tables, warnings, arrays=arrays)

    def warn(self, stacklevel: int = 3) -> tuple[str, ...]:
        """Issue the warnings from the user's own line, and give their texts."""
        for warning in self.warnings:
            warn(warning, stacklevel=stacklevel)
        return tuple(str(warning) for warning in self.warnings)
