"""One trial's EM iterations, as the arrays that its figure needs."""

from dataclasses import replace

import numpy as np

from idealobserver.core.arrays import Floats
from idealobserver.dots.percepts.slow_smooth import SlowSmooth
from idealobserver.dots.stimulus.trials import DotTrials

MOST_FOLLOWED = 500


def em_stages(model: SlowSmooth, trials: DotTrials, place: int) -> dict[str, Floats]:
    """The first step of a trial (its moving interval, if that is known), after a few numbers of iterations.

    ``em_matches`` has rows of stage, dot, partner and probability, for the first `MOST_FOLLOWED` dots.
    """
    interval = int(trials.positions.shape[1] == 2 and trials.state is not None and trials.state[place] == 1)
    first, second = (each[place, interval, 0] for each in trials.steps)
    whole = model.flow(first, second)
    last = int(whole.n_iterations)
    counts = sorted({0, min(max(last // 5, 1), last), last})
    flows = [replace(model, max_iterations=count).flow(first, second) for count in counts]
    matches = []
    for stage, flow in enumerate(flows):
        few = replace(
            flow, **{name: getattr(flow, name)[:MOST_FOLLOWED] for name in ("first", "velocity", "outlier")}
        )
        shares = few.correspondences()
        dots, partners = np.nonzero(shares > 0.05)
        matches.append(np.column_stack([np.full(len(dots), stage), dots, partners, shares[dots, partners]]))
    return {
        "em_frames": np.array([first, second]),
        "em_iterations": np.array(counts),
        "em_velocity": np.array([flow.velocity[:MOST_FOLLOWED] for flow in flows]),
        "em_matches": np.concatenate(matches),
        "em_free_energy": whole.free_energy,
    }
