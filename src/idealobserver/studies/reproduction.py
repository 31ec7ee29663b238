"""Every experiment of both sources, computed afresh."""

from collections.abc import Mapping
from os import PathLike

import pandas as pd

import idealobserver as ido
from idealobserver.core.errors import check_choice, check_count
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.wording import counted, listing
from idealobserver.studies import decoding, features, ideal_observers, information, motion, scenes
from idealobserver.studies.parts import Experiment, Part, Setup, Verdict, gathered, run_experiments
from idealobserver.studies.scans import haxby_scans

_BY_SOURCE: dict[str, list[Experiment]] = {
    "schrater": [
        information.reliability,
        information.decisions,
        information.discriminant,
        decoding.decoding,
        decoding.bootstrap,
        decoding.tasks,
        decoding.transfer,
        decoding.removal,
        features.stimuli,
        features.bands,
        features.pooling,
        features.skew,
    ],
    "lu": [
        ideal_observers.ideal,
        ideal_observers.efficiency,
        ideal_observers.knowledge,
        scenes.flow,
        motion.em,
        motion.flat,
        motion.trials,
        motion.agreement,
    ],
}
_BY_NAME = {each.__name__: each for experiments in _BY_SOURCE.values() for each in experiments}
_ON_REAL_SCANS = {decoding.decoding, decoding.bootstrap, decoding.transfer, decoding.removal}


def reproduce(
    name: str | None = None, *, haxby: str | PathLike[str] | None = None, seed: int = 0, jobs: Jobs = None
) -> ido.Result:
    """Repeat the experiments of Schrater's paper and Lu's slides, and say which claims hold.

    Neither source's own data are at hand. Claims about people, brains or natural scenes are tried on
    simulations that stand in for them, which test only the method.

    Parameters
    ----------
    name : str, optional
        ``"schrater"``, ``"lu"``, or one experiment. By default all. An unknown name lists them.
    haxby : path, optional
        A folder of the scans of Haxby and others (2001), in place of simulated ones.
    seed : int
        The seed of everything random.
    jobs : int, optional
        The number of workers: by default 1, and -1 is one per core. The result does not depend on it.

    Returns
    -------
    Result
        With the table ``claims`` (``source``, ``name``, ``claim``, ``found``, ``data``, any ``model``,
        the ``rule``, whether that ``held``, whether the claim counts as ``tested``, and the ``verdict``), and
        those of each experiment under its name.

    See Also
    --------
    demo : A short tour of the analyses.

    References
    ----------
    - Schrater, *Bayesian data fusion and credit assignment in vision and fMRI data analysis*.
    - Lu, *Motion perception under uncertainty* (slides).

    Examples
    --------
    >>> reproduce("reliability").tables["claims"]["held"].tolist()
    [True]
    """
    experiments = _experiments(name)
    check_count("seed", seed)
    scans = None
    if haxby is not None:
        if _ON_REAL_SCANS.isdisjoint(experiments):
            raise ido.InputError(f"`{name}` uses no real scans. Leave out {option('haxby')}.")
        scans = haxby_scans(haxby)
    parts = run_experiments(experiments, Setup(seed, jobs, scans))
    return gathered("reproduce", _summary(parts), parts, seed=seed, claims=_claims_table(parts))


def _experiments(name: str | None) -> list[Experiment]:
    if name is None:
        return list(_BY_NAME.values())
    name = name.lower()
    check_choice("name", name, [*_BY_SOURCE, *_BY_NAME])
    if name in _BY_SOURCE:
        return _BY_SOURCE[name]
    return [_BY_NAME[name]]


def _claims_table(parts: Mapping[str, Part]) -> pd.DataFrame:
    authors = {each.__name__: author.title() for author, own in _BY_SOURCE.items() for each in own}
    return pd.DataFrame(
        {
            "source": authors[name],
            "name": name,
            "claim": claim.claim,
            "found": claim.found,
            "data": claim.data.description,
            "model": claim.model,
            "rule": claim.rule,
            "held": claim.held,
            "tested": claim.tested,
            "verdict": claim.verdict.value,
        }
        for name, part in parts.items()
        for claim in part.claims
    )


def _summary(parts: Mapping[str, Part]) -> str:
    claims = [(name, claim) for name, part in parts.items() for claim in part.claims]
    tested = [(name, claim) for name, claim in claims if claim.tested]
    planted = [claim for _, claim in claims if claim.data.stand_in]
    n_fitted = sum(claim.verdict == Verdict.FITTED for _, claim in claims)

    findings = []
    if tested:
        failed = [name for name, claim in tested if not claim.held]
        finding = f"{len(tested) - len(failed)} of {counted(len(tested), 'tested claim')} held"
        if failed:
            finding += f"; for what did not, see {listing(dict.fromkeys(failed))}"
        findings.append(f"{finding}.")
    if n_fitted:
        findings.append(f"Not counted: {counted(n_fitted, 'claim')} that our settings were tuned to meet.")
    if planted:
        n_recovered = sum(claim.held for claim in planted)
        findings.append(
            f"For {counted(len(planted), 'claim')} about people, brains or natural scenes there are no real "
            f"data. The methods found {n_recovered} of those effects in simulations that stand in for them."
        )
    lines = [
        " ".join(findings),
        "The sources are Schrater's Bayesian data fusion and credit assignment in vision and fMRI "
        "data analysis, and Lu's Motion perception under uncertainty. Neither one's own data are at hand.",
        "",
    ]
    lines += [f"{name} ({claim.data.kind}): {claim.verdict}. {claim.found}" for name, claim in claims]
    return "\n".join(lines)
