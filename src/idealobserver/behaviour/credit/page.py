"""The sections of the report of `credit` and `information`."""

from collections.abc import Iterator

from idealobserver.behaviour.credit.detection.page import QUANTITY_NAMES, detection_sections
from idealobserver.behaviour.credit.figures import MEASURE_NAMES, TARGET_NAMES
from idealobserver.behaviour.credit.methods import SENSITIVITIES, chosen_fits, methods, where_noise_is_one
from idealobserver.behaviour.page import design_sections, drift_sections, internal_noise_sections
from idealobserver.behaviour.population.page import population_sections
from idealobserver.behaviour.responses.words import words_for
from idealobserver.core.result import Result
from idealobserver.reporting.parts import (
    INTERVAL,
    Columns,
    Grid,
    Section,
    dropped_section,
    grid,
    mean_sections,
    with_intervals,
)

# The report looks for both in this module.
__all__ = ["methods", "sections"]

_QUANTITY_NAMES = {
    **QUANTITY_NAMES,
    "weight": "Weight",
    "relative": "Weight, unit length",
    "ideal_relative": "Ideal weight, unit length",
    **{f"information_{key}": f"Information: {name.lower()}" for key, name in TARGET_NAMES.items()},
    **{
        f"efficiency_{key}": f"Efficiency: {name[0].lower()}{name[1:]}" for key, name in MEASURE_NAMES.items()
    },
}
_WEIGHTS: Columns = {
    "Feature": "feature",
    "Class": "class",
    "True weight": "true_weight",
    "Weight": "weight",
    "SE": "se",
    "Design effect": "design_effect",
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
_AXIS_INFORMATION: Columns = {**_AXIS, "Added (nats)": "information_nats", "p": "p"}
_AXIS_CLASSES: Columns = {**_AXIS, "Class": "label", "Mean": "score_mean", "SD": "score_sd"}
_AXIS_LOADINGS: Columns = {**_AXIS, "Feature": "feature", "Weight": "weight", "Pattern": "pattern"}
_EFFICIENCY: Columns = {
    "Measure": "measure",
    "Efficiency": "efficiency",
    **INTERVAL,
    "Design effect": "design_effect",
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

_GOODNESS = (
    " Goodness of fit asks only whether responses follow a model's own curve, so one that predicts them "
    "worse can pass where a better one does not."
)


def sections(result: Result) -> Iterator[Section]:
    """The report's sections, in the order of the questions that they answer."""
    tables = result.tables
    yield from population_sections(result)
    if "weights" in tables:
        meaning = (
            f"A positive weight favours the response `{result.settings['positive']}`. A weight of 1 means "
            "that one unit of the feature moves the decision by one standard deviation of the internal noise"
        )
        words = words_for(result.settings)
        yield Section(
            "What the observer used",
            f"{words.weight if words else meaning}{where_noise_is_one(result)}.",
            figures=["group", "weights", "sphere"],
            grids=[grid(result, "Weights", "weights", _WEIGHTS)],
        )
    yield from detection_sections(result)
    yield from drift_sections(result)
    yield from design_sections(result)
    yield Section(
        "What the features carried",
        "Information about the state is what the task offered. A feature that merely goes with the state "
        "also carries information about the response; information within state is what remains once "
        "that is set aside. A choice between two equally likely answers holds 0.693 nats.",
        figures=["information"],
        grids=[_target_grid(result, "Information", "information", _INFORMATION)],
    )
    if "axes" in tables:
        yield Section(
            "Informative axes",
            "The weighted sums of features that say most about each target, whether the classes differ "
            "along them in mean, spread or shape. Each axis is uncorrelated with those before it. "
            "What it adds to them is measured on held-out trials, and its scores are in standard "
            "deviations.",
            figures=["axes"],
            grids=[
                _target_grid(result, "Information in each axis", "axis_information", _AXIS_INFORMATION),
                _target_grid(result, "Classes along each axis", "axis_classes", _AXIS_CLASSES),
                _target_grid(result, "Axes", "axes", _AXIS_LOADINGS),
            ],
        )
    if "efficiency" in tables:
        efficiencies = tables["efficiency"].replace({"measure": MEASURE_NAMES})
        meaning = (
            "The ratio of d′ counts every loss. The cosine counts only the loss from weighting the wrong "
            "features, so the gap between the two is due to internal noise and lapses. The share of "
            "information also counts the loss from giving one of a few answers, so even an ideal observer "
            "usually stays below 100%."
        )
        if result.settings.get("response_type") in ("continuous", "circular"):
            meaning = (
                "The ratio of d′ counts every loss but lapses. The cosine counts only the loss from "
                "weighting the wrong features, so the gap between the two is due to internal noise."
            )
        yield Section(
            "How efficiently",
            f"{meaning} {SENSITIVITIES.get(result.settings.get('response_type', ''), '')}".rstrip(),
            figures=["efficiency"],
            grids=[grid(result, "Efficiencies", "efficiency", _EFFICIENCY, table=efficiencies)],
        )
    if "fit" in tables:
        grids = [grid(result, "Models", "fit", _MODELS), _other_parameters(result)]
        if "level_check" in tables:
            grids.append(grid(result, "The signal beyond the features", "level_check", _LEVELS))
        text = "Models are compared by BIC."
        if tables["fit"]["goodness_p"].notna().any():
            text += _GOODNESS
        yield Section("How well the model fits", text, figures=["calibration"], grids=grids)
    yield from internal_noise_sections(result)
    yield from mean_sections(result, _QUANTITY_NAMES, "Feature")
    yield dropped_section(result)


def _target_grid(result: Result, title: str, source: str, columns: Columns) -> Grid:
    return grid(result, title, source, columns, table=result.tables[source].replace({"target": TARGET_NAMES}))


def _other_parameters(result: Result) -> Grid:
    """The bias, δ, the lapse rate, and the parameters of any further terms."""
    table = chosen_fits(result)
    columns = with_intervals({"Bias": "bias", "δ": "delta", "Lapse": "lapse", "σ": "sigma", "κ": "kappa"})
    columns |= with_intervals(
        {f"Bias for `{label}`": f"bias_{label}" for label in result.settings.get("classes", [])}
    )
    columns |= {
        f"Criterion for {name.removeprefix('criterion_')}": name
        for name in table.filter(regex="^criterion_").columns
    }
    for term in result.settings.get("terms", []):
        for name in term["parameters"]:
            heading = term["label"] if len(term["parameters"]) == 1 else name
            if f"{name}_level" in table and table[f"{name}_level"].nunique() == 1:
                heading = f"{term['label']} at {table[f'{name}_level'].dropna().iloc[0]}"
            if heading in columns:
                heading = f"{heading} ({name})"
            # A column's name sets its format, and `n_back` must not be rounded like a count.
            neutral = f"parameter_{len(columns)}"
            table = table.rename(columns={name + end: neutral + end for end in ("", "_low", "_high")})
            columns |= with_intervals({heading: neutral})
    return grid(result, "Other parameters", "fit", columns, table=table)
