"""The report's section on the population, and its part of the methods paragraph."""

from collections.abc import Iterator
from itertools import islice

from idealobserver.behaviour.population import summary
from idealobserver.core.result import Result
from idealobserver.core.wording import listing
from idealobserver.reporting.parts import INTERVAL, Columns, Section, grid

_MOST_SENTENCES = 12  # of each kind
_TEST: Columns = {"t": "t", "df": "df", "p": "p", "p, corrected": "p_corrected"}
_MEANS: Columns = {
    "Parameter": "parameter",
    "Mean": "mean",
    **INTERVAL,
    "SD between people": "sd_between",
    "Scale": "scale",
    "Participants": "n_participants",
    **_TEST,
}
_CONTRASTS: Columns = {
    "Contrast": "contrast",
    "Parameter": "parameter",
    "Estimate": "estimate",
    **INTERVAL,
    "Scale": "scale",
    "F": "f",
    **_TEST,
}


def population_sections(result: Result, *, figures: tuple[str, ...] = ()) -> Iterator[Section]:
    """The paper's figure, its sentences and their tables, if there were participants."""
    tables = result.tables
    if "population" not in tables:
        return
    sentences = [
        *islice(summary.contrast_sentences(tables), _MOST_SENTENCES),
        *islice(summary.mean_sentences(tables), _MOST_SENTENCES),
    ]
    factors = summary.factor_columns(tables["population"])
    grids = [grid(result, "Means", "population", _MEANS, by=factors)]
    if "contrasts" in tables:
        table = tables["contrasts"].assign(f=lambda rows: rows["f"].where(rows["t"].isna()))
        grids.insert(0, grid(result, "Contrasts", "contrasts", _CONTRASTS, table=table, by=[]))
    if "participants" in tables:
        columns: Columns = {"Parameter": "parameter", "Estimate": "estimate", **INTERVAL}
        by = summary.factor_columns(tables["participants"])
        grids.append(grid(result, "Each participant, partially pooled", "participants", columns, by=by))
    yield Section(
        "The population",
        "The participant is the unit of every confidence interval (CI) and test here. On a log scale, means "
        "are geometric, contrasts are ratios, and the SD is in natural log units. The sections below hold "
        "each participant's own fit. One who has none still counts in the model of all the trials.",
        figures=[*figures, "population", "parameters"],
        sentences=sentences,
        grids=grids,
    )


def population_sentences(result: Result, model: str = "") -> Iterator[str]:
    """What was random and what was fixed, or without participants how the groups were averaged.

    ``model`` says what the model of all the trials had, if there was one.
    """
    settings = result.settings
    if not settings["by"] or "group" not in result.tables:
        return
    unit, *factors = settings["by"]
    if "between" not in settings:  # means of numbers that have no standard error
        within = f", within each {listing(factors)}" if factors else ""
        yield f"Means over `{unit}`{within} have Student's t intervals."
        return

    fixed = ["the mean of each parameter"]
    if factors:
        interactions = " with their interactions" if len(factors) > 1 else ""
        fixed.append(f"the effects of {listing(factors)}{interactions}")
    if settings["covariate"]:
        fixed.append(f"a slope on {listing(settings['covariate'])}, centred")
    effects = f", and in their effects of {listing(settings['within'])}" if settings["within"] else ""
    yield (
        f"In the population model, `{unit}` was random: its levels differed in every parameter{effects}, by "
        f"a multivariate normal distribution. The fixed part held {listing(fixed, quote='')}."
    )
    if "population" in result.tables:
        yield summary.design_sentence(result.tables, settings)
    if model:
        yield (
            f"The model was fitted to everyone's trials, with {model}. Each likelihood was averaged over its "
            "normal posterior, means had weak priors, and variances were estimated by restricted maximum "
            "likelihood. Refits without each eighth of the participants showed what uncertain variances add "
            "to a standard error."
        )
    yield "Estimates that come from own fits entered it with their standard errors."
    yield (
        "Confidence intervals and tests over them use the cluster-robust covariance CR2, with "
        "Satterthwaite's degrees of freedom and Hotelling's form for joint tests (Tipton and Pustejovsky, "
        "2015)."
    )
    if "contrasts" in result.tables:
        yield "Each effect is averaged over the other factors, and Holm-corrected over pairs and features."
