"""The sections of the report of `fuse`."""

from idealobserver.core.result import Result
from idealobserver.cues.fusing.summary import MODEL_NAMES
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
    "predicted_weight": "Predicted weight",
    "observed_weight": "Observed weight",
    "weight_difference": "Weight, observed less predicted",
    "predicted_sigma": "Predicted σ",
    "combined_sigma": "Observed σ",
    "sigma_difference": "σ, observed less predicted",
}
_WEIGHTS = with_intervals(
    Predicted="predicted_weight", Observed="observed_weight", Difference="weight_difference"
)
_SIGMAS = with_intervals(
    Predicted="predicted_sigma", Observed="combined_sigma", Difference="sigma_difference"
)
_MODELS: Columns = {
    "Model": "model",
    "With lapses": "lapses_allowed",
    "Lowest BIC": "chosen",
    "Parameters": "n_parameters",
    "Log-likelihood": "log_likelihood",
    "BIC over lowest": "bic_over_chosen",
    "χ²": "chi2",
    "Constraints": "n_constraints",
    "p": "p",
}
_CONDITIONS: Columns = {
    "Cues": "cues",
    "Trials": "n_trials",
    **with_intervals(σ="sigma"),
    "PSE": "pse",
    "Gain": "gain",
    "Residual SD": "residual_sigma",
    "Goodness of fit, p": "goodness_p",
}
_CONFLICT: Columns = {"Conflict": "conflict", "Trials": "n_trials", "Weight": "weight", **INTERVAL}


def sections(result: Result) -> list[Section]:
    """The report's sections."""
    tables, by = result.tables, result.settings["by"]
    fusion, models = tables["fusion"], tables["models"].replace({"model": MODEL_NAMES})
    together: Columns = {"Cues": "combination"} if fusion["combination"].nunique() > 1 else {}
    tested_on: Columns = {"Tested on": "tested_on"} if together else {}
    cue: Columns = {**together, "Cue": "cue"}
    whole = fusion.drop_duplicates([*by, "combination"])
    lapse = with_intervals(Lapse="lapse") if result.settings["lapse"] else {}
    found = [
        Section(
            "Predicted and observed",
            "An optimal observer weighs each cue by its inverse variance, and is more precise with "
            "them all than with any one. The single-cue trials predict both, and the combined trials "
            "show what happened.",
            ["fusion"],
            [
                grid("Weights", "fusion", fusion, {**cue, **_WEIGHTS}, by),
                grid("Combined σ", "fusion", whole.drop(columns="status"), {**together, **_SIGMAS}, by),
            ],
        ),
        Section(
            "Which model fits",
            "Each p tests all of a model's predictions at once, against free weights and a free σ. A "
            "model that is not rejected is not thereby proved: where one cue is far better than the others, "
            "optimal fusion and the best cue alone predict nearly the same.",
            [],
            [grid("Models", "models", models, {**tested_on, **_MODELS}, by)],
        ),
        Section(
            "Each set of cues",
            "σ is in the cues' units.",
            ["sigmas"],
            [grid("Fits", "conditions", tables["conditions"], {**_CONDITIONS, **lapse}, by)],
        ),
    ]
    if len(tables["conflict"]):
        text = (
            "Weights that change with the conflict mean that the cues are not always taken to have one cause."
        )
        weights = grid("Weights", "conflict", tables["conflict"], {**cue, **_CONFLICT}, by)
        found.append(Section("Weight against conflict", text, ["conflict"], [weights]))
    if by:
        found.append(group_section(tables["group"], by, _WORDS, "Cues"))
    return [*found, dropped_section(tables["dropped"], by)]
