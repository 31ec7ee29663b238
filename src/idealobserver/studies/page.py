"""The sections of the reports of `demo` and `reproduce`."""

from idealobserver.core.result import Result
from idealobserver.reporting.parts import Columns, Section, grid

_OVERVIEW: Columns = {"Source": "source", "Experiment": "name", "Verdict": "verdict"}


def sections(result: Result) -> list[Section]:
    """One for each part, with its claims, after an overview of those."""
    parts, claims = result.settings["parts"], result.tables.get("claims")
    if claims is None:
        return [Section(part["title"], part["text"], list(part["figures"])) for part in parts]
    found = [
        Section(
            f"{part['title']} ({part['name']})",
            part["text"],
            list(part["figures"]),
            lists=[
                {
                    row["source"]: row["claim"],
                    "Found": row["found"],
                    "Data": _sentence(row["data"]),
                    "Rule": row["rule"],
                    "Verdict": _sentence(row["verdict"]),
                }
                for row in claims[claims["name"] == part["name"]].to_dict("records")
            ],
        )
        for part in parts
    ]
    overview = Section("Overview", "", grids=[grid("Claims", "claims", claims, _OVERVIEW, [])])
    return [overview, *found] if len(parts) > 1 else found


def _sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."
