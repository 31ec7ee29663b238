"""The sections of the report of `credit` and `information`."""

from idealobserver.behaviour.credit.figures import MEASURE_NAMES, TARGET_NAMES
from idealobserver.behaviour.credit.methods import noise_reference
from idealobserver.core.result import Result
from idealobserver.reporting.parts import (
    INTERVAL,
    Columns,
    Grid,
    Section,
    dropped_section,
    grid,
    group_section,
    internal_noise_section,
)

_QUANTITY_NAMES = {
    "weight": "Weight",
    "relative": "Weight, unit length",
    "ideal_relative": "Ideal weight, unit length",
    **{f"information_{key}": f"Information: {name.lower()}" for key, name in TARGET_NAMES.items()},
    **{
        f"efficiency_{key}": f"Efficiency: {name[0].lower()}{name[1:]}" for key, name in MEASURE_NAMES.items()
    },
}
_PLAIN_WORDS = {"target": TARGET_NAMES, "measure": MEASURE_NAMES}
_WEIGHTS: Columns = {
    "Feature": "feature",
    "True weight": "true_weight",
    "Weight": "weight",
    "SE": "se",
    **INTERVAL,
    "Bootstrap interval": ("bootstrap_low", "bootstrap_high"),
    "p, corrected": "p_corrected",
    "Used, unit length": "relative",
    "Ideal, unit length": "ideal_relative",
}
_INFORMATION: Columns = {
    "About": "target",
    "Feature": "feature",
    "Alone (nats)": "information_nats",
    "p, corrected": "p_corrected",
    "Added (nats)": "added_nats",
    "Trials": "n_trials",
}
_AXIS: Columns = {"About": "target", "Axis": "axis"}
_EFFICIENCY: Columns = {
    "Measure": "measure",
    "Efficiency": "efficiency",
    **INTERVAL,
    "Observer": "observer",
    "Ideal": "ideal",
    "Reference": "reference",
}
_MODELS: Columns = {
    "Variance": "variance",
    "Chosen": "chosen",
    "Trials": "n_trials",
    "Parameters": "n_parameters",
    "Log-likelihood": "log_likelihood",
    "BIC over chosen": "bic_over_chosen",
    "Pseudo-R²": "pseudo_r2",
    "Goodness of fit, p": "goodness_p",
}
_LEVELS: Columns = {"Levels": "n_levels", "χ²": "chi2", "p": "p", "Turn of the weights (°)": "turn_deg"}
_PARAMETERS: Columns = {
    "Bias": "bias",
    "Bias, 95% interval": ("bias_low", "bias_high"),
    "δ": "delta",
    "δ, 95% interval": ("delta_low", "delta_high"),
    "Lapse": "lapse",
    "Lapse, 95% interval": ("lapse_low", "lapse_high"),
}


def sections(result: Result) -> list[Section]:
    """The report's sections, in the order of the questions that they answer."""
    tables, settings, by = result.tables, result.settings, result.settings["by"]

    def shown(title: str, name: str, columns: Columns, *, only_chosen: bool = False) -> Grid:
        table = tables[name][tables[name]["chosen"]] if only_chosen else tables[name]
        table = table.replace({column: words for column, words in _PLAIN_WORDS.items() if column in table})
        return grid(title, name, table, columns, by)

    found = []
    if "weights" in tables:
        found.append(
            Section(
                "What the observer used",
                f"A positive weight favours the response `{settings['positive']}`. A weight of 1 means that "
                "one unit of the feature moves the decision by one standard deviation of the internal "
                f"noise{noise_reference(result)}.",
                ["group", "weights", "sphere"],
                [shown("Weights", "weights", _WEIGHTS)],
            )
        )
    found.append(
        Section(
            "What the features carried",
            "Information about the state is what the task offered. A feature that merely goes with the state "
            "also carries information about the response; information within state is what remains once "
            "that is set aside. A choice between two equally likely answers holds 0.693 nats.",
            ["information"],
            [shown("Information", "information", _INFORMATION)],
        )
    )
    if "axes" in tables:
        found.append(
            Section(
                "Informative axes",
                "The weighted sums of features that say most about each target, whether the classes differ "
                "along them in mean, spread or shape. Each axis is uncorrelated with those before it. "
                "What it adds to them is measured on held-out trials, and its scores are in standard "
                "deviations.",
                ["axes"],
                [
                    shown(
                        "Information in each axis",
                        "axis_information",
                        {**_AXIS, "Added (nats)": "information_nats", "p": "p"},
                    ),
                    shown(
                        "Classes along each axis",
                        "axis_classes",
                        {**_AXIS, "Class": "label", "Mean": "score_mean", "SD": "score_sd"},
                    ),
                    shown(
                        "Axes",
                        "axes",
                        {**_AXIS, "Feature": "feature", "Weight": "weight", "Pattern": "pattern"},
                    ),
                ],
            )
        )
    if "efficiency" in tables:
        found.append(
            Section(
                "How efficiently",
                "The ratio of d′ counts every loss. The cosine counts only the loss from weighting the wrong "
                "features, so the gap between the two is due to internal noise and lapses. The share of "
                "information also counts the loss from giving one of two answers, so even an ideal observer "
                "usually stays below 100%.",
                ["efficiency"],
                [shown("Efficiencies", "efficiency", _EFFICIENCY)],
            )
        )
    if "fit" in tables:
        grids = [
            shown("Models", "fit", _MODELS),
            shown("Other parameters", "fit", _PARAMETERS, only_chosen=True),
        ]
        if "level_check" in tables:
            grids.append(shown("The signal beyond the features", "level_check", _LEVELS))
        found.append(
            Section(
                "How well the model fits",
                "Models are compared by BIC. Goodness of fit asks only whether responses follow a "
                "model's own curve, so one that predicts them worse can pass where a better one does not.",
                ["calibration"],
                grids,
            )
        )
    if "internal_noise" in tables:
        found.append(internal_noise_section(tables["internal_noise"], by))
    if "group" in tables:
        found.append(group_section(tables["group"], by, _QUANTITY_NAMES, "Feature"))
    return [*found, dropped_section(tables["dropped"], by)]
