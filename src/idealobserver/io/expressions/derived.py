"""Columns that the user derives from others."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from idealobserver.core.columns import all_matching, matching
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.io.expressions.evaluation import Evaluation, names_of_columns
from idealobserver.io.expressions.syntax import Expression, parse
from idealobserver.io.tables.cells import Table
from idealobserver.io.tables.reading import Source, read_table

# ``{"signed": "right - left"}``, ``"signed = right - left"``, or a list of the second kind.
Derive: TypeAlias = Mapping[str, str] | str | Sequence[str] | None


class Derived(NamedTuple):
    """A new column's name, and how it is made."""

    name: str
    expression: Expression

    def __str__(self) -> str:
        return f"{self.name} = {self.expression.text}"


def derivations(derive: Derive) -> list[Derived]:
    """Read what the user gave, in order."""
    if derive is None:
        return []
    if isinstance(derive, Mapping):
        return [_derived(str(name), text) for name, text in derive.items()]
    entries = derive if isinstance(derive, list | tuple) else [derive]
    found = []
    for entry in entries:
        name, _, text = str(entry).partition("=")
        found.append(_derived(name, text))
    return found


def _derived(name: str, text: object) -> Derived:
    bare = name.strip().strip("`")
    is_comparison = bare.endswith(("<", ">", "!")) or str(text).startswith("=")
    if not bare or is_comparison or not isinstance(text, str | int | float) or not str(text).strip():
        raise InputError(
            f"{option('derive')} takes a name and an expression, as in "
            f"{option('derive', 'signed = right - left')}, and got «{name[:60]}» with no such pair. Put each "
            "whole entry in quotes."
        )
    return Derived(bare, parse(str(text), "derive"))


def read_derived(
    source: Source,
    derive: Derive,
    *,
    labels: Sequence[str] = (),
    outcomes: Sequence[str] = (),
    beside: Table | None = None,
    **reading: Any,
) -> Table:
    """`read_table`, and then `add_derived`. A faulty expression is refused before anything is read."""
    derived = derivations(derive)
    used = [name for each in derived for name in each.expression.label_columns]
    for each in reversed(derived):
        if all_matching(outcomes, [each.name]):
            outcomes = [*outcomes, *each.expression.columns]
    table = read_table(source, labels=[*labels, *used], outcomes=outcomes, **reading)
    add_derived(derived, table, beside)
    return table


def add_derived(derived: Sequence[Derived], table: Table, beside: Table | None = None) -> None:
    """Add the columns in order, each in place of any of its name.

    A table of samples ``beside`` the trials' gets those that can be made of its own columns.
    """
    for each in derived:
        tables = [own for own in (table, beside) if own is not None and _has_columns(own, each.expression)]
        for own in tables or [table]:
            own.put(each.name, Evaluation(each.expression, own).cells())
        table.notes.append(f"Derived: {each}.")


def _has_columns(table: Table, expression: Expression) -> bool:
    return all(matching(name, table.columns) for name in names_of_columns(expression, table))
