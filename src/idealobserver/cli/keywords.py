"""From a verb's options to the keywords of a public function."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any

from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.wording import listing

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
        for mark in getattr(field.type, "__metadata__", ()):
            if isinstance(mark, Entries):
                value = mark.parse(field.name, value)
        if field.name.startswith("no_"):
            found[field.name.removeprefix("no_")] = not value
        else:
            found[field.name] = value
    return found


def given(options: Any, *names: str) -> dict[str, Any]:
    """Those of the named options that the user set. Each must be None or False by default."""
    values = {name: getattr(options, name) for name in names}
    return {name: value for name, value in values.items() if value is not None and value is not False}


def refuse(options: Mapping[str, Any], beside: str) -> None:
    """Stop at options that would silently do nothing."""
    if options:
        flags = listing(map(option, options), quote="")
        raise InputError(f"{flags} would have no effect with {beside}. Leave that out.")
