"""The methods paragraph of `template`."""

from idealobserver.behaviour.templates.pixel_tests import CLUSTER_Z
from idealobserver.core.result import Result
from idealobserver.core.wording import listing
from idealobserver.reporting.sentences import internal_noise_sentences, trial_sentences

_ESTIMATES = {
    "smooth": (
        "The template is the weights of a probit model under a Gaussian prior with a Gaussian "
        "spectrum, whose width along each axis and whose strength maximised the marginal likelihood "
        "of the classification image."
    ),
    "average": "The template is the mean stimulus of one response less that of the other.",
    "bubbles": (
        "The template is the mean mask of correct trials less that of errors, given the area that "
        "they revealed."
    ),
}


def methods(result: Result) -> str:
    """The paragraph."""
    settings, tables = result.settings, result.tables
    within = [{"groups": "block"}.get(role, role) for role in settings["within"]]
    within += [f"`{name}`" for name in (*settings["by"], settings["block"], settings["compare"]) if name]
    sentences = [
        *trial_sentences(result, int(tables["fit"]["n_trials"].sum())),
        _ESTIMATES[settings["method"]],
    ]
    if settings["method"] == "average" and (tables["fit"]["noise"] == "correlated").any():
        sentences.append(
            "It was multiplied by the inverse of the noise's covariance, with a ridge chosen by "
            "marginal likelihood."
        )
    if within:
        sentences.append(
            "Stimuli and responses were centred, and responses permuted, within each "
            f"{listing(within, quote='')}."
        )
    if "internal_noise" in tables:
        sentences.append("The responses to a repeated stimulus were permuted together.")
    scales = (
        listing((f"{each:g}" for each in settings["scales"]), quote="") + " pixels"
        if settings["scales"]
        else "0, 1, 2, 4 and 8 pixels, up to a twelfth of the longest side"
    )
    sentences.append(
        "z is the standardised sum of the noise times the response, at the Gaussian blur with the "
        f"highest peak ({scales})."
    )
    if settings["n_permutations"]:
        sides = "One" if settings["method"] == "bubbles" else "Two"
        sentences.append(
            f"{sides}-sided p-values come from {settings['n_permutations']:,} permutations, corrected "
            "over pixels and blurs by the maximum z, or by the maximum mass of clusters beyond z = "
            f"{CLUSTER_Z}."
        )
        if settings["compare"]:
            sentences.append(
                "The difference between conditions was tested likewise, on two sides, by flipping the "
                "signs of single trials' terms."
            )
    if settings["by"]:
        sentences.append(
            f"The group template is the mean over `{settings['by'][0]}`, and its tests pool all trials."
        )
        if "p_population" in result.arrays:
            sentences.append("Tests for the population flip the signs of whole observers.")
    if "efficiency" in tables:
        sentences.append(
            "Absolute efficiency is the squared correlation of the observer's decision variable with "
            "the ideal's, and sampling efficiency the squared cosine of their templates, corrected "
            "for estimation noise."
        )
    return " ".join([*sentences, *internal_noise_sentences(result)])
