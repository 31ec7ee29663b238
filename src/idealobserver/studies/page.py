"""The reports of `demo` and `reproduce`."""

from collections.abc import Iterator
from typing import Any

from idealobserver.core.result import Result
from idealobserver.reporting.parts import Columns, Section, grid

_OVERVIEW: Columns = {"Source": "source", "Experiment": "name", "Verdict": "verdict"}


def sections(result: Result) -> Iterator[Section]:
    """A section for each part, with its claims. An overview of all the claims comes first."""
    parts = result.settings["parts"]
    claims = result.tables.get("claims")
    if claims is None:
        for part in parts:
            yield Section(part["title"], part["text"], figures=list(part["figures"]))
        return
    if len(parts) > 1:
        yield Section("Overview", "", grids=[grid(result, "Claims", "claims", _OVERVIEW, by=[])])
    for part in parts:
        own_claims = claims[claims["name"] == part["name"]].to_dict("records")
        yield Section(
            f"{part['title']} ({part['name']})",
            part["text"],
            figures=list(part["figures"]),
            lists=[_claim_terms(claim) for claim in own_claims],
        )


def _claim_terms(claim: dict[Any, Any]) -> dict[str, str]:
    terms = {claim["source"]: claim["claim"], "Found": claim["found"], "Data": _sentence(claim["data"])}
    if isinstance(claim.get("model"), str):
        terms["Model"] = f"Slow and smooth, with our `{claim['model']}` parameters."
    return terms | {"Rule": claim["rule"], "Verdict": _sentence(claim["verdict"])}


def _sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."


def methods(result: Result) -> list[str]:
    """No methods paragraph, since each section says what its part did."""
    return []
