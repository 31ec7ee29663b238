"""What an expression gives on each row of a table.

A value is either numbers, with NaN where empty, or labels. True is 1 and false is 0. Empty in gives empty
out, unless the answer does not depend on it: ``empty(rt) or rt < 2`` is true where ``rt`` is empty.
"""

import ast
from collections.abc import Callable
from functools import reduce
from itertools import chain, compress, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import InputError
from idealobserver.core.labels import Coded, encode, label_key
from idealobserver.core.wording import listing
from idealobserver.io.expressions.syntax import CONSTANTS, Column, Expression, listed
from idealobserver.io.features import as_numbers, numbers
from idealobserver.io.labels import decoded, is_missing, labels_meant
from idealobserver.io.tables.cells import EXACT_INTEGERS, IDENTIFIER, MISSING, Table, as_text, recoded

Value: TypeAlias = Floats | Coded

_ARITHMETIC: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
_ORDER: dict[type, np.ufunc] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_OF_NUMBERS: dict[str, np.ufunc] = {
    "abs": np.absolute,
    "sign": np.sign,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "sin": np.sin,
    "cos": np.cos,
    "floor": np.floor,
}
# A result that is within rounding error of a decimal of this many digits is that decimal. The error is a few
# units in the last place of the largest number involved.
_DECIMAL_DIGITS = 12
_ROUNDING_ERROR = 4 * np.finfo(float).eps


class _Side(NamedTuple):
    """A part of the expression, with its value."""

    node: ast.expr
    value: Value


class Evaluation:
    """An expression on one table.

    Attributes
    ----------
    columns : dict of name to column
        The exact name of each column that the expression uses.

    Examples
    --------
    >>> from idealobserver.io.expressions.syntax import parse
    >>> table = Table(pd.DataFrame({"size": [2, 3, 4], "side": ["L", "R", None]}), "the table")
    >>> Evaluation(parse('size * where(side == "R", 1, -1)', "derive"), table).cells().tolist()
    [-2.0, 3.0, nan]
    """

    def __init__(self, expression: Expression, table: Table) -> None:
        self._expression = expression
        self._table = table
        self._n_rows = len(table.cells)
        self.columns = {name: self._find(name) for name in names_of_columns(expression, table)}

    def cells(self) -> "pd.Series[Any]":
        """The value on each row."""
        tree = self._expression.tree
        if (column := self._column_at(tree)) is not None:
            return self._table.cells[column]
        with np.errstate(all="ignore"):
            value = self._value(tree)
        values = decoded(value) if isinstance(value, Coded) else value
        return pd.Series(values, index=self._table.cells.index)

    def truth(self) -> Floats:
        """1 where the expression holds, 0 where it does not, and NaN where empty cells leave that open."""
        with np.errstate(all="ignore"):
            return self._truth(self._expression.tree)

    def _find(self, name: str) -> str:
        try:
            return self._table.find(name, self._expression.given_as)
        except InputError as error:
            raise self._expression.error(
                f"`{name}` is read as a column, since a label needs quotes. {error}"
            ) from None

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Name():
                return self._operand(node)
            case ast.BinOp(left=left, op=op, right=right):
                return _arithmetic(op, self._numbers(left), self._numbers(right))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return 1 - self._truth(operand)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return 0 - self._numbers(operand)  # which, unlike negation, makes no −0
            case ast.UnaryOp(operand=operand):
                return self._numbers(operand)
            case ast.BoolOp(op=op, values=parts):
                return reduce(_both if isinstance(op, ast.And) else _either, map(self._truth, parts))
            case ast.Compare():
                return self._comparison(node)
        assert isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
        return self._call(node.func.id, node.args)

    def _operand(self, node: ast.Name) -> Value:
        if (column := self._column_at(node)) is not None:
            return self._column(column)
        constant = self._constant_at(node)
        if isinstance(constant, str):
            return recoded(np.zeros(self._n_rows, dtype=int), [constant or None])
        return np.full(self._n_rows, constant)

    def _column_at(self, node: ast.expr) -> str | None:
        operand = self._expression.operands.get(node.id) if isinstance(node, ast.Name) else None
        return self.columns.get(operand.name) if isinstance(operand, Column) else None

    def _constant_at(self, node: ast.expr) -> str | float | None:
        if not isinstance(node, ast.Name) or self._column_at(node) is not None:
            return None
        operand = self._expression.operands[node.id]
        return CONSTANTS[operand.name.lower()] if isinstance(operand, Column) else operand

    def _column(self, column: str) -> Value:
        """Numbers if every filled cell is one. A cell that the expression quotes, even `NA`, is a label."""
        cells = self._table.cells[column]
        holds_identifiers = cells.dtype.kind in "iu" and (cells.abs() >= EXACT_INTEGERS).any()
        if column in self._table.unclear or (cells.dtype.kind in "biuf" and not holds_identifiers):
            return numbers(self._table, column, np.zeros(self._n_rows, dtype=bool))

        coded = self._table.encoded(column)
        quoted = {each for each in self._expression.operands.values() if isinstance(each, str)}
        are_labels = any(str(label) in quoted or IDENTIFIER.match(str(label)) for label in coded.labels)
        values, words = _as_numbers(coded)
        if not are_labels and not words:
            return values
        kept = [None if is_missing(label) and label not in quoted else label for label in coded.labels]
        return recoded(coded.codes, kept)

    def _numbers(self, node: ast.expr) -> Floats:
        return self._side_as_numbers(self._side(node))

    def _side(self, node: ast.expr) -> _Side:
        return _Side(node, self._value(node))

    def _side_as_numbers(self, side: _Side) -> Floats:
        if not isinstance(side.value, Coded):
            return side.value
        values, words = _as_numbers(side.value)
        if words:
            raise self._expression.error(
                f"numbers are needed, but {self._named(side.node)} holds {listing(words, most=3)}. Compare "
                "labels with `==`, or turn them into numbers with `where(test, a, b)`."
            )
        return values

    def _truth(self, node: ast.expr) -> Floats:
        values = self._numbers(node)
        if ((values != 0) & (values != 1) & ~np.isnan(values)).any():
            raise self._expression.error(
                f"true or false is needed, but {self._named(node)} has other values. Compare it with "
                "something, as in `rt > 0.2`, and put the whole expression in quotes."
            )
        return values

    def _named(self, node: ast.expr) -> str:
        """A part of the expression, for a message."""
        if (column := self._column_at(node)) is not None:
            return f"column `{column}`"
        inside = (self._column_at(part) for part in ast.walk(node) if isinstance(part, ast.Name))
        columns = list(dict.fromkeys(filter(None, inside)))
        return f"what is made of {listing(columns)}" if columns else "a constant"

    def _call(self, name: str, arguments: list[ast.expr]) -> Value:
        if name in _OF_NUMBERS:
            result: Floats = _OF_NUMBERS[name](self._numbers(arguments[0]))
            return result
        if name == "where":
            test, if_true, if_false = arguments
            return _chosen(self._truth(test), self._value(if_true), self._value(if_false))
        value = self._value(arguments[0])
        if name == "lower":
            return _in_lower_case(value)
        is_empty = _is_empty(value).astype(float)
        if name == "fill":
            return _chosen(is_empty, self._value(arguments[1]), value)
        return is_empty

    def _comparison(self, node: ast.Compare) -> Floats:
        first = self._side(node.left)
        if isinstance(node.ops[0], ast.In | ast.NotIn):
            choices = map(self._side, listed(node.comparators[0]))
            found = reduce(_either, (self._equal(first, choice) for choice in choices))
            return found if isinstance(node.ops[0], ast.In) else 1 - found
        sides = chain([first], map(self._side, node.comparators))
        tests = (self._compared(op, *pair) for op, pair in zip(node.ops, pairwise(sides), strict=True))
        return reduce(_both, tests)

    def _compared(self, op: ast.cmpop, left: _Side, right: _Side) -> Floats:
        if isinstance(op, ast.Eq):
            return self._equal(left, right)
        if isinstance(op, ast.NotEq):
            return 1 - self._equal(left, right)
        lower = self._side_as_numbers(left)
        upper = self._side_as_numbers(right)
        return _unless_empty(_ORDER[type(op)](lower, upper), lower, upper)

    def _equal(self, left: _Side, right: _Side) -> Floats:
        if self._constant_at(left.node) is not None:
            left, right = right, left
        constant = self._constant_at(right.node)
        if not isinstance(left.value, Coded) and not isinstance(right.value, Coded):
            equal = left.value == right.value
        elif constant == "" or (constant in MISSING and not isinstance(left.value, Coded)):
            return _is_empty(left.value).astype(float)
        elif constant is not None:
            codes, labels = _as_labels(left.value)
            meant = labels_meant(as_text(constant), labels, self._named(left.node), self._expression.given_as)
            equal = np.isin(codes, [labels.index(label) for label in meant])
        else:
            equal = self._same_labels(left, right)
        return _unless_empty(equal, left.value, right.value)

    def _same_labels(self, left: _Side, right: _Side) -> Bools:
        """Where two columns agree. Numbers do so by their value, and text as it is spelled."""
        ours = _as_labels(left.value)
        theirs = _as_labels(right.value)
        both_text = isinstance(left.value, Coded) and isinstance(right.value, Coded)
        key: Callable[[Any], float | str] = as_text if both_text else label_key
        our_keys = list(map(key, ours.labels))
        their_keys = list(map(key, theirs.labels))

        sides = f"{self._named(left.node)} and {self._named(right.node)}"
        for own, other in (set(our_keys), set(their_keys)), (set(their_keys), set(our_keys)):
            by_meaning = {label_key(label): label for label in other}
            for label in sorted(own - other, key=str):
                if label_key(label) in by_meaning:
                    raise self._expression.error(
                        f"{sides} spell one label as `{label}` and `{by_meaning[label_key(label)]}`. If case "
                        "means nothing there, compare their `lower(...)`."
                    )
        if our_keys and their_keys and set(our_keys).isdisjoint(their_keys):
            raise self._expression.error(
                f"{sides} have no label in common: {listing(ours.labels, most=3)} against "
                f"{listing(theirs.labels, most=3)}. Rename one side's with `where(test, a, b)`."
            )
        ids = pd.factorize(np.array([*our_keys, *their_keys, None], dtype=object))[0]
        equal: Bools = ids[ours.codes] == ids[len(our_keys) :][theirs.codes]
        return equal


def names_of_columns(expression: Expression, table: Table) -> list[str]:
    """The names in an expression, apart from constants such as ``pi`` that no column stands in for."""
    return [name for name in expression.columns if name.lower() not in CONSTANTS or name in table.columns]


def _as_numbers(coded: Coded) -> tuple[Floats, list[Any]]:
    """Labels as numbers, and those labels that are neither numbers nor a word for an empty cell."""
    values = as_numbers(pd.Series(coded.labels, dtype=object))
    words = [label for label in compress(coded.labels, np.isnan(values)) if label not in MISSING]
    return np.append(values, np.nan)[coded.codes], words


def _as_labels(value: Value) -> Coded:
    if isinstance(value, Coded):
        return value
    codes, labels = encode(value)
    return Coded(codes, [as_text(label) for label in labels])


def _is_empty(value: Value) -> Bools:
    return value.codes < 0 if isinstance(value, Coded) else np.isnan(value)


def _unless_empty(holds: Bools, left: Value, right: Value) -> Floats:
    return np.where(_is_empty(left) | _is_empty(right), np.nan, holds)


def _both(first: Floats, second: Floats) -> Floats:
    return np.where((first == 0) | (second == 0), 0.0, first * second)


def _either(first: Floats, second: Floats) -> Floats:
    return np.where((first == 1) | (second == 1), 1.0, first + second)


def _chosen(test: Floats, if_true: Value, if_false: Value) -> Value:
    if not isinstance(if_true, Coded) and not isinstance(if_false, Coded):
        return np.select([test == 1, test == 0], [if_true, if_false], np.nan)
    first = _as_labels(if_true)
    second = _as_labels(if_false)
    after_the_first = np.where(second.codes < 0, -1, second.codes + len(first.labels))
    codes = np.select([test == 1, test == 0], [first.codes, after_the_first], -1)
    return recoded(codes, [as_text(label) for label in first.labels + second.labels]).of_rows(slice(None))


def _in_lower_case(value: Value) -> Value:
    if not isinstance(value, Coded):
        return value
    # `None` keeps its spelling, by which it is known as no key.
    lowered = [label if label in MISSING else str(label).lower() for label in value.labels]
    return recoded(value.codes, lowered)


def _arithmetic(op: ast.operator, left: Floats, right: Floats) -> Floats:
    """The result as it would be on paper: 45.1 − 45 and 90.1 − 90 are both 0.1, and so are one level."""
    result = _ARITHMETIC[type(op)](left, right)
    size = np.abs(result)
    if isinstance(op, ast.Add | ast.Sub | ast.Mod):
        size = np.maximum(np.abs(left), size)
    unit = 10 ** np.maximum(_DECIMAL_DIGITS - np.ceil(np.log10(size)), 0)
    decimal = np.round(result * unit) / unit
    result = np.where(np.abs(decimal - result) <= _ROUNDING_ERROR * size, decimal, result)
    # NumPy takes 1 ** NaN for 1. Adding zero turns −0 into 0.
    return np.where(np.isnan(left) | np.isnan(right), np.nan, result + 0.0)
