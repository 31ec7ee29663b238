"""The sections of the reports of `demo` and `reproduce`."""

import pandas as pd

from idealobserver.core.result import Result
from idealobserver.reporting.page import Section


def sections(result: Result) -> list[Section]:
    """One for each part, with its claims."""
    claims = result.tables.get("claims", pd.DataFrame(columns=["name"]))
    return [
        Section(
            part["title"],
            part["text"],
            list(part["figures"]),
            lists=[
                {
                    "Source": row["claim"],
                    "Found": row["found"],
                    "Data": f"{row['data'][0].upper()}{row['data'][1:]}.",
                    "Claim": "Held." if row["held"] else "Did not hold.",
                }
                for row in claims[claims["name"] == part["name"]].to_dict("records")
            ],
        )
        for part in result.settings["parts"]
    ]
