"""Speed of `fuse`'s causal model. Name jobs on the command line to run only those."""

from importlib.util import find_spec

import numpy as np
from causal_calibration import CUES, fitted, session
from scipy.special import expit
from timing import report, timed

import idealobserver as ido
from idealobserver.cues.inferring.family import CHANNELS, Reports
from idealobserver.cues.inferring.fitting import GroupFits

TRUTH = {"sigmas": [6, 3], "prior_sigma": 15, "p_common": 0.6}


def bcitoolbox():
    """Both get the same reports, without lapses, and fit the same five parameters."""
    if find_spec("bcitoolbox") is None:
        yield "skipped, since bcitoolbox is not installed"
        return
    import bcitoolbox as btb

    rng = np.random.default_rng(0)
    table = session(rng, "pointing", 1250, **TRUTH)
    cues = table[CUES].to_numpy()
    judged = table["asked"].map(CUES.index).to_numpy()
    each = [ido.cues.CausalObserver(**TRUTH, target=cue, continuous=True) for cue in range(2)]
    table["response"] = np.choose(judged, [observer.respond(ido.Trials(cues)) for observer in each])
    responses = table["response"].to_numpy()

    spread = np.nanstd(cues)
    reports = Reports(cues.T / spread, judged, responses / spread, np.ones(len(table)), cues.T[:0])
    estimate, group = timed(lambda: GroupFits(reports, "pointing", 0.0))
    whole, _ = timed(lambda: fitted(table, "pointing", lapse=0))
    log_odds, first, second, mean, prior = map(group.fits["causal"].value, CHANNELS)
    ours = np.array([expit(log_odds), *np.exp([first, second, prior]) * spread, mean * spread])

    asked = np.where(judged[:, None] == [0, 1], responses[:, None], np.nan)
    data = btb.Data.from_arrays(cues, asked, modalities=CUES)
    seconds, fit = timed(lambda: btb.Model.from_data(data).fit(data), 1)
    names = ("p_common", "sigma_a", "sigma_b", "sigma_prior", "mu_prior")
    theirs = np.array([fit.values[name] for name in names])
    yield f"three models' estimates {estimate:.2f} s, {seconds / estimate:.0f}x"
    yield f"with intervals and tables {whole:.2f} s, {seconds / whole:.0f}x; bcitoolbox {seconds:.1f} s"
    yield f"{', '.join(names)}: {ours.round(2)} and {theirs.round(2)}"


def sizes():
    for task, n_trials in [("pointing", 1000), ("pointing", 10_000), ("choice", 100_000), ("same", 100_000)]:
        table = session(np.random.default_rng(0), task, n_trials, **TRUTH)
        seconds, _ = timed(lambda table=table, task=task: fitted(table, task), 1)
        yield f"{task}, {n_trials:,} trials: {seconds:.2f} s"


if __name__ == "__main__":
    report(bcitoolbox, sizes)
