"""How the summaries of scans word a score with its test."""

from typing import Any

import pandas as pd

from idealobserver.core.wording import p_text


def inference(row: Any, number_format: str, *, chosen: bool) -> list[str]:
    """A row's interval and p. One that was ``chosen`` for being the best gets only its corrected p."""
    parts = []
    if chosen:
        if pd.notna(row["p_corrected"]):
            parts.append("corrected " + p_text(row["p_corrected"], named=True))
        return parts
    if pd.notna(row["low"]):
        parts.append(f"95% CI {row['low']:{number_format}} to {row['high']:{number_format}}")
    if pd.notna(row["p"]):
        parts.append(p_text(row["p"], named=True))
    return parts
