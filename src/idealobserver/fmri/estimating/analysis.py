"""`decode` for labels that are quantities or angles."""

from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd

from idealobserver.core.findings import Findings
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.trials import Trials
from idealobserver.fmri.estimating.subject import Estimation, estimate_subject
from idealobserver.fmri.estimating.summary import estimation_summary
from idealobserver.fmri.links.estimates import group_links
from idealobserver.fmri.links.reading import Behaviour
from idealobserver.fmri.roles import Selection
from idealobserver.fmri.study import Subjects, analyse_subjects, few_subjects
from idealobserver.stats.block_permutations import sign_flip_p
from idealobserver.stats.intervals import mean_interval


def estimate(
    trials: Trials | Subjects,
    by: str | None,
    choice: Selection,
    estimation: Estimation,
    behaviour: Behaviour,
    jobs: Jobs,
) -> Result:
    """Each subject's estimates, and the means over subjects."""
    analyse = partial(estimate_subject, choice=choice, estimation=estimation, behaviour=behaviour)
    study = analyse_subjects(trials, by, analyse, jobs, main_table="accuracy")
    if len(study.subjects) > 1:
        tables = study.found.tables
        measured = tables["accuracy"].dropna(subset="mean_error")
        group = _over_subjects(measured, study.found.by[0], estimation.seed)
        study.add(Findings({"group": group, **group_links(tables)}, few_subjects(len(study.subjects))))
    options = asdict(choice) | asdict(estimation)
    return study.result("decode_continuous", options, estimation_summary, estimation.seed)


def _over_subjects(table: pd.DataFrame, subject: str, seed: int) -> pd.DataFrame:
    """Mean errors with Student's intervals, and sign-flip tests that they are below those by chance."""
    keys = [name for name in ("region", "task") if name in table]
    parts = [rows for _, rows in table.groupby(keys, sort=False)] if keys else [table]
    rows = []
    for own in parts:
        mean, low, high = mean_interval(own["mean_error"].to_numpy())
        error = {"n_subjects": len(own), "mean_error": mean, "low": np.maximum(low, 0), "high": high}
        named = own[keys].head(1).to_dict("list")
        rows.append(named | error | own[["chance_error", "coverage"]].mean().to_dict())
    # A subject who lacks a row gets an effect of zero there, which no flip of its sign changes.
    effects = pd.concat(
        [(1 - own["mean_error"] / own["chance_error"]).set_axis(own[subject]) for own in parts], axis=1
    )
    p, p_corrected = sign_flip_p(effects.fillna(0).to_numpy(float), two_sided=False, seed=seed)
    group = pd.concat([pd.DataFrame(row, index=[0]) for row in rows], ignore_index=True)
    return group.assign(p=p, p_corrected=p_corrected)
