"""One trial's EM iterations, as the arrays that its figure needs."""

from dataclasses import replace

import numpy as np

from idealobserver.core.arrays import Floats
from idealobserver.dots.percepts.flow import Flow
from idealobserver.dots.percepts.slow_smooth import SlowSmooth
from idealobserver.dots.stimulus.trials import DotTrials

# The dots whose matches are kept for drawing. More would only crowd the figure.
MOST_FOLLOWED = 500
# Less likely matches are not kept for drawing.
_LEAST_PROBABILITY = 0.05


def em_stages(model: SlowSmooth, trials: DotTrials, index: int) -> dict[str, Floats]:
    """The first step of a trial (its moving interval, if that is known), after a few numbers of iterations.

    ``em_matches`` has rows of stage, dot, partner and probability, for the first `MOST_FOLLOWED` dots.
    """
    interval = 0
    if trials.positions.shape[1] == 2 and trials.state is not None and trials.state[index] == 1:
        interval = 1
    first, second = (frames[index, interval, 0] for frames in trials.steps)
    whole = model.flow(first, second)
    last = int(whole.n_iterations)
    early = min(max(last // 5, 1), last)
    iterations = sorted({0, early, last})
    flows = [
        replace(model, max_iterations=count).flow(first, second, start=whole.start) for count in iterations
    ]
    return {
        "em_frames": np.array([first, second]),
        "em_iterations": np.array(iterations),
        "em_velocity": np.array([flow.velocity[:MOST_FOLLOWED] for flow in flows]),
        "em_matches": np.concatenate([_likely_matches(flow, stage) for stage, flow in enumerate(flows)]),
        "em_free_energy": whole.free_energy,
    }


def _likely_matches(flow: Flow, stage: int) -> Floats:
    followed = slice(MOST_FOLLOWED)
    few = replace(
        flow, first=flow.first[followed], velocity=flow.velocity[followed], outlier=flow.outlier[followed]
    )
    probabilities = few.correspondences()
    dots, partners = np.nonzero(probabilities > _LEAST_PROBABILITY)
    return np.column_stack([np.full(len(dots), stage), dots, partners, probabilities[dots, partners]])
