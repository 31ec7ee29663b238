"""From a verb's options to the keywords of a public function, and from those keywords back to flags."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from cyclopts import App

from idealobserver.core.errors import InputError
from idealobserver.core.options import option

Mark = TypeVar("Mark")

# These say where the work is done and saved. They are for `run`, and no analysis takes them.
_FOR_RUNNING = ("out", "cluster")


@dataclass(frozen=True)
class Entries:
    """Marks an option whose words are ``KEY=VALUE`` entries, and which a function takes as a dictionary.

    Attributes
    ----------
    form : str
        How to write an entry, for the message about a wrong one.
    several : bool
        Whether each value is a list, with commas between its items.
    """

    form: str
    several: bool = False

    def parse(self, name: str, entries: list[str]) -> dict[str, str | list[str]]:
        """The entries that the option ``name`` was given."""
        parsed: dict[str, str | list[str]] = {}
        for entry in entries:
            key, _, value = (part.strip() for part in entry.partition("="))
            if not key or not value or key in parsed:
                raise InputError(
                    f"{option(name)} got `{entry}`. Write each entry as {self.form}, and name each once."
                )
            parsed[key] = value.split(",") if self.several else value
        return parsed


@dataclass(frozen=True)
class AlsoKeyword:
    """Marks an option that some function knows by another keyword, so that its messages find the flag."""

    name: str


def flags(verb: App) -> dict[str, str]:
    """How this verb spells each keyword, as in ``{"n_permutations": "--permutations"}``."""
    spellings = {}
    # Arguments come in the order of the signature, so a flag replaces a positional argument of its name.
    for argument in verb.assemble_argument_collection():
        if argument.children:  # a dataclass, whose fields follow
            continue
        declared = argument.field_info
        spellings[declared.name] = argument.name
        for mark in _marks(declared.annotation, AlsoKeyword):
            spellings[mark.name] = argument.name
    return spellings


def keywords(options: Any, *, without: Collection[str] = ()) -> dict[str, Any]:
    """A dataclass of options as keyword arguments.

    Each field has its keyword's name, but the switch ``no_bias`` sets ``bias``. A field that is None is left
    out, so that the function's own default applies.
    """
    found = {}
    for field in fields(options):
        value = getattr(options, field.name)
        if value is None or field.name in _FOR_RUNNING or field.name in without:
            continue
        for entries in _marks(field.type, Entries):
            value = entries.parse(field.name, value)
        if field.name.startswith("no_"):
            found[field.name.removeprefix("no_")] = not value
        else:
            found[field.name] = value
    return found


def given(options: Any, *names: str) -> dict[str, Any]:
    """Those of the named options that the user set. Each must be None or False by default."""
    values = {name: getattr(options, name) for name in names}
    return {name: value for name, value in values.items() if value is not None and value is not False}


def _marks(annotation: object, kind: type[Mark]) -> list[Mark]:
    """The marks of one kind in ``Annotated[type, *marks]``."""
    return [each for each in getattr(annotation, "__metadata__", ()) if isinstance(each, kind)]
