"""Every experiment of both sources, computed afresh."""

import re
from collections.abc import Mapping
from os import PathLike

from idealobserver.core.errors import InputError, check_choice, check_count
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.wording import counted, listing
from idealobserver.studies import decoding, features, motion
from idealobserver.studies.parts import PLANTED, Part, Setup, gathered
from idealobserver.studies.scans import haxby_scans

_ON_SCANS = (decoding.decoding, decoding.bootstrap, decoding.transfer, decoding.removal)
_SOURCES = {
    "schrater": (
        features.reliability,
        *_ON_SCANS[:2],
        decoding.tasks,
        *_ON_SCANS[2:],
        features.stimuli,
        features.bands,
    ),
    "lu": (motion.ideal, motion.efficiency, motion.em, motion.flat, motion.trials, motion.agreement),
}


def reproduce(
    name: str | None = None, *, haxby: str | PathLike[str] | None = None, seed: int = 0, jobs: Jobs = None
) -> Result:
    """Repeat the experiments of Schrater's paper and Lu's slides, and say which claims hold.

    Parameters
    ----------
    name : str, optional
        ``"schrater"``, ``"lu"``, or one experiment. An unknown name lists them.
    haxby : path, optional
        A folder of the scans of Haxby and others (2001), in place of simulated ones.
    seed, jobs : int

    Returns
    -------
    Result
        With the table ``claims`` (``source``, ``name``, ``claim``, ``found``, ``data``, the ``rule``,
        whether it ``held``, and the ``verdict``), and those of each experiment under its name.

    Examples
    --------
    >>> reproduce("reliability").tables["claims"]["held"].tolist()
    [True]
    """
    every = {each.__name__: each for experiments in _SOURCES.values() for each in experiments}
    if name is not None:
        check_choice("name", name := name.lower(), [*_SOURCES, *every])
    check_count("seed", seed)
    chosen = every.values() if name is None else _SOURCES.get(name) or [every[name]]
    if haxby is not None and not set(chosen) & set(_ON_SCANS):
        raise InputError(f"`{name}` uses no real scans. Leave out `--haxby`.")
    setup = Setup(seed, jobs, {} if haxby is None else {"haxby": haxby_scans(haxby)})
    result = gathered("reproduce", {each.__name__: each for each in chosen}, setup, _summary)
    authors = {each.__name__: author.title() for author, own in _SOURCES.items() for each in own}
    result.tables["claims"].insert(0, "source", result.tables["claims"]["name"].map(authors))
    return result


def _summary(parts: Mapping[str, Part]) -> str:
    claims = [(name, claim) for name, part in parts.items() for claim in part.claims]
    tested = [(name, claim) for name, claim in claims if claim.data != PLANTED]
    planted = [claim.held for _, claim in claims if claim.data == PLANTED]
    failed = dict.fromkeys(name for name, claim in tested if not claim.held)
    findings = []
    if tested:
        findings.append(
            f"{sum(claim.held for _, claim in tested)} of {counted(len(tested), 'tested claim')} held"
            + f"; the others are in {listing(failed)}" * bool(failed)
            + "."
        )
    if planted:
        findings.append(
            f"For {counted(len(planted), 'claim')} about people or brains there are no real data. The "
            f"methods found {sum(planted)} of those effects in simulations that had them built in."
        )
    lines = [
        " ".join(findings),
        "The sources are Schrater's Bayesian data fusion and credit assignment in vision and fMRI "
        "data analysis, and Lu's Motion perception under uncertainty. Neither one's own data are at hand.",
        "",
        *(
            f"{name} ({re.split('[ ,:]', claim.data)[0]}): {claim.verdict}. {claim.found}"
            for name, claim in claims
        ),
    ]
    return "\n".join(lines)
