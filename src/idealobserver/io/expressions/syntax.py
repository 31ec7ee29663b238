"""Reading an expression such as ``0.1 < key_resp.rt < 2 and phase != "practice"``.

Every name, label and number is swapped for a placeholder, and Python's parser only arranges those in a tree.
Nothing is compiled or run: `evaluation` goes through the tree, and knows only the operations listed here.
"""

import ast
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from unicodedata import normalize

from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.wording import counted, listing
from idealobserver.io.tables.cells import IDENTIFIER

# Both are far beyond what anyone types. A sum of n columns is n deep.
MOST_CHARACTERS = 2000
MOST_DEPTH = 100
# Each function, with its number of arguments.
FUNCTIONS = {"where": 3, "fill": 2} | dict.fromkeys(
    ("empty", "lower", "abs", "sign", "sqrt", "exp", "log", "log10", "sin", "cos", "floor"), 1
)
# What a bare word means if no column has that name.
CONSTANTS = {"true": 1.0, "false": 0.0, "pi": math.pi}

_KEYWORDS = ("and", "or", "not", "in")
# How R, MATLAB, pandas and word processors write some operators.
_SYNONYMS = {
    "&&": "and",
    "&": "and",
    "||": "or",
    "|": "or",
    "~=": "!=",
    "~": "not",
    "!": "not",
    "^": "**",
    "−": "-",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
}
_TOKEN = re.compile(
    r"""
      `(?P<quoted_name> [^`]+ )`
    | (?P<label> "[^"]*" | '[^']*' | “[^”]*” | ‘[^’]*’ )
    | (?P<number> (?: [0-9]+ (?:\.[0-9]*)? | \.[0-9]+ ) (?: [eE][-+]?[0-9]+ )? (?![\w.]) )
    | (?P<word> \w[\w.]* )
    | (?P<operator> \*\* | // | [=!~<>]= | && | \|\| | [-+*/%<>()\[\],&|~!^−≤≥≠] )
    | (?P<stray> \S )
    """,
    re.VERBOSE,
)
_FORM = (
    "Write it with columns, numbers, labels in quotes, + - * / ** %, comparisons such as == and <, "
    "`in [...]`, `and`, `or` and `not`. Put a column's name in backticks if it has spaces or signs."
)


@dataclass(frozen=True)
class Column:
    """A column, as the user named it."""

    name: str


@dataclass(frozen=True)
class Expression:
    """An expression that has been found well formed.

    Attributes
    ----------
    text : str
    given_as : str
        The keyword that gave it, for messages.
    tree : ast.expr
    operands : dict
        What each placeholder in the tree stands for: a `Column`, a label or a number.
    """

    text: str
    given_as: str
    tree: ast.expr
    operands: dict[str, Column | str | float]

    @property
    def columns(self) -> list[str]:
        """The names in it."""
        return list(dict.fromkeys(each.name for each in self.operands.values() if isinstance(each, Column)))

    @property
    def label_columns(self) -> list[str]:
        """The columns that may hold labels, since they are used otherwise than in arithmetic and ranges."""
        numeric = {
            child.id
            for node in ast.walk(self.tree)
            if isinstance(node, ast.BinOp) or (isinstance(node, ast.Compare) and _orders(node))
            for child in ast.iter_child_nodes(node)
            if isinstance(child, ast.Name)
        }
        others = (each for key, each in self.operands.items() if key not in numeric)
        return [each.name for each in others if isinstance(each, Column)]

    def error(self, fault: str) -> InputError:
        """An error that quotes the expression."""
        return _faulty(self.text, self.given_as, fault)


def parse(text: str, given_as: str) -> Expression:
    """Read an expression, or say what is wrong with it.

    Examples
    --------
    >>> parse('0.1 < key_resp.rt < 2 and `block type` != "practice"', "where").columns
    ['key_resp.rt', 'block type']
    """
    if len(text) > MOST_CHARACTERS:
        raise InputError(
            f"An expression of {option(given_as)} has {len(text):,} characters, and at most "
            f"{MOST_CHARACTERS:,} are allowed. Build it in steps with {option('derive')}."
        )
    text = normalize("NFC", text).strip()
    words, operands = _with_placeholders(text, given_as)
    too_deep = InputError(
        f"An expression of {option(given_as)} has over {MOST_DEPTH} operations or brackets within one "
        f"another. Build it in steps with {option('derive')}."
    )
    if _bracket_depth(words) > MOST_DEPTH:
        raise too_deep
    try:
        tree = ast.parse(" ".join(words), mode="eval").body
    except SyntaxError:
        raise _faulty(text, given_as, f"something is missing or out of place. {_FORM}") from None
    except (RecursionError, MemoryError):  # the parser's own limits on depth
        raise too_deep from None
    if any(depth > MOST_DEPTH for depth in _depths(tree)):
        raise too_deep
    expression = Expression(text, given_as, tree, operands)
    _check(tree, expression)
    return expression


def as_operand(column: str) -> str:
    """A column's name as an expression must write it."""
    is_bare = re.fullmatch(r"[^\W\d][\w.]*", column) and column.lower() not in _KEYWORDS
    return column if is_bare else f"`{column}`"


def _with_placeholders(text: str, given_as: str) -> tuple[list[str], dict[str, Column | str | float]]:
    """The expression's words, and what the placeholders among them stand for."""
    words = []
    operands: dict[str, Column | str | float] = {}
    for token in _TOKEN.finditer(text):
        kind = str(token.lastgroup)
        found = token[kind]
        if kind == "stray":
            raise _faulty(text, given_as, _stray(found))
        if kind == "operator":
            words.append(_SYNONYMS.get(found, found))
        elif kind == "word" and found.lower() in _KEYWORDS:
            words.append(found.lower())
        elif kind == "word" and text[token.end() :].lstrip().startswith("("):
            if found not in FUNCTIONS:
                known = listing(FUNCTIONS, most=len(FUNCTIONS))
                raise _faulty(text, given_as, f"`{found}` is no function. Choose from {known}.")
            words.append(found)
        else:
            words.append(f"v{len(operands)}")
            operands[words[-1]] = _operand(kind, found)
    return words, operands


def _operand(kind: str, found: str) -> Column | str | float:
    if kind == "label":
        return found[1:-1].strip()
    if kind == "number":
        return found if IDENTIFIER.match(found) else float(found)
    return Column(found)


def _stray(character: str) -> str:
    if character == "=":
        return "a comparison needs `==`, not `=`."
    if character in "\"'`“”‘’":
        return f"a {character} is never closed. Close it."
    return f"`{character}` has no meaning. {_FORM}"


def _bracket_depth(words: list[str]) -> int:
    depth = 0
    deepest = 0
    for word in words:
        depth += (word in "([") - (word in ")]")
        deepest = max(deepest, depth)
    return deepest


def _depths(tree: ast.expr) -> Iterator[int]:
    """How many operations lie around each part. It does not recurse, since the depth is not yet known."""
    waiting: list[tuple[ast.AST, int]] = [(tree, 0)]
    while waiting:
        node, depth = waiting.pop()
        yield depth
        waiting += [(child, depth + 1) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def _check(node: ast.expr, expression: Expression) -> None:
    """Refuse what Python's grammar has and ours lacks, such as ``x[1]`` and ``(a, b)``."""
    parts: list[ast.expr]
    match node:
        case ast.Name(id=placeholder) if placeholder in expression.operands:
            parts = []
        case ast.BinOp(left=left, right=right):
            parts = [left, right]
        case ast.UnaryOp(operand=operand):
            parts = [operand]
        case ast.BoolOp(values=values):
            parts = values
        case ast.Compare(left=left, ops=[ast.In() | ast.NotIn()], comparators=[choices]):
            parts = [left, *listed(choices)]
        case ast.Compare(ops=ops) if not any(isinstance(op, ast.In | ast.NotIn) for op in ops):
            parts = [node.left, *node.comparators]
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in FUNCTIONS:
            if len(arguments) != FUNCTIONS[name]:
                raise expression.error(
                    f"`{name}` takes {counted(FUNCTIONS[name], 'argument')}. Correct that."
                )
            parts = arguments
        case _:
            raise expression.error(f"a comma or a bracket is out of place. Decimals need a point. {_FORM}")
    for part in parts:
        _check(part, expression)


def listed(choices: ast.expr) -> list[ast.expr]:
    """What follows ``in``: the items of a list, or one alone."""
    if isinstance(choices, ast.List | ast.Tuple) and choices.elts:
        return choices.elts
    return [choices]


def _orders(node: ast.Compare) -> bool:
    return all(isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for op in node.ops)


def _faulty(text: str, given_as: str, fault: str) -> InputError:
    return InputError(f"In the expression «{text}» of {option(given_as)}, {fault}")
