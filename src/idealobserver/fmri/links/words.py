"""The link to behaviour in a summary."""

from collections.abc import Mapping

import pandas as pd

from idealobserver.core.group_tables import group_name
from idealobserver.core.wording import counted, p_text
from idealobserver.fmri.study import ALPHA


def link_lines(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """A sentence on the only link, or on the surest one. A motor region passes too, so it only predicts."""
    if "behaviour" not in tables:
        return []
    table = tables.get("group_behaviour", tables["behaviour"]).dropna(subset=["weight", "p"])
    if table.empty:
        return ["The link to the response could not be measured."]
    best = table.iloc[int(table["p"].argmin())]
    over = f" over {counted(best['n_subjects'], 'subject')}" if "n_subjects" in table else ""
    parts = [f"weight {best['weight']:.2f}", f"95% CI {best['low']:.2f} to {best['high']:.2f}"]
    if pd.notna(best["choice_probability"]):
        parts.append(f"choice probability {best['choice_probability']:.2f}")
    if len(table) == 1:
        verb = "predicted" if best["p"] <= ALPHA else "did not reliably predict"
        parts.append(p_text(best["p"], named=True))
        return [f"Beyond the stimulus, the held-out evidence {verb} the response{over} ({', '.join(parts)})."]
    columns = [name for name in ("region", "task", "contrast") if name in table and table[name].nunique() > 1]
    parts.append("corrected " + p_text(best["p_corrected"], named=True))
    return [
        f"Beyond the stimulus, the held-out evidence predicted the response{over} in "
        f"{(table['p_corrected'] <= ALPHA).sum()} of {len(table)} tests, after correction; the least p was "
        f"for {group_name(columns, best[columns].tolist())} ({', '.join(parts)})."
    ]
