"""The sections of the report of `dots.predict` and `dots.fit`."""

from idealobserver.core.result import Result
from idealobserver.dots.percepts.summary import MODEL_NAMES
from idealobserver.reporting.parts import (
    INTERVAL,
    Columns,
    Section,
    dropped_section,
    grid,
    group_section,
    with_intervals,
)

_WORDS = {
    "correlation": "Correlation",
    "residual_correlation": "Beyond the true direction",
    "agreement": "Alike",
    "by_chance": "Alike by chance",
}
_AGREEMENT: Columns = {
    "Coherence": "coherence",
    "Trials": "n_trials",
    **{_WORDS[name]: name for name in ("correlation", "agreement", "by_chance")},
    "p": "p",
    _WORDS["residual_correlation"]: "residual_correlation",
    "Its p": "residual_p",
    "As axes": "axial_correlation",
    "As axes, p": "axial_p",
    "Within 30°": "within_30",
    "By chance": "within_30_by_chance",
    "Reversed": "reversed",
    "Reversed by chance": "reversed_by_chance",
}
_SCORES: Columns = {
    "Model": "model",
    "Nats a trial": "held_out_nats",
    **INTERVAL,
    **with_intervals(**{"Less slow and smooth": "difference"}),
    "Trials": "n_held_out",
}
_PARAMETERS: Columns = {
    "σ (°)": "sigma",
    "λ": "stiffness",
    "T": "temperature",
    "ξ": "outlier_cost",
    "κ": "concentration",
    "Reversals": "reversals",
    "Guesses": "guesses",
}


def sections(result: Result) -> list[Section]:
    """The report's sections."""
    tables, by, found = result.tables, result.settings["by"], []
    if "scores" in tables:
        text = (
            "Each model has its own fitted response noise. The parameters trade off, so quite "
            "different ones can predict alike: rely on the scores and the predictions."
        )
        scores = grid(
            "Held-out scores", "scores", tables["scores"].replace({"model": MODEL_NAMES}), _SCORES, by
        )
        parameters = grid("Parameters", "parameters", tables["parameters"], _PARAMETERS, by)
        found.append(Section("The fit", text, ["scores", "directions"], [scores, parameters]))
    if "agreement" in tables:
        text = (
            "With a signal, any two observers agree because both follow it. Agreement at a coherence "
            "of zero, or beyond the true answer, is what tests the model. Chance comes from shuffled "
            "stimuli, and p-values are not corrected over rows."
        )
        agreement = grid("Agreement", "agreement", tables["agreement"], _AGREEMENT, by)
        found.append(Section("Agreement", text, ["directions"], [agreement]))
    if "group" in tables:
        found.append(group_section(tables["group"], by, _WORDS, "Coherence"))
    if "em_frames" in result.arrays:
        text = "`predictions.csv` has every trial's prediction."
        found.append(Section("One trial", text, ["iterations", "free_energy"]))
    return [*found, dropped_section(tables["dropped"], by)]
