"""``idealobserver dots energy``."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import idealobserver as ido
from idealobserver.cli.keywords import keywords
from idealobserver.cli.motion.dot_options import Stimulus
from idealobserver.cli.motion.dots_predict import Positions
from idealobserver.cli.options import TABLE, Numbers, Out, Paths, RunOptions, TableOptions, option_set
from idealobserver.cli.running import run
from idealobserver.core.errors import InputError
from idealobserver.core.options import option


@option_set
class Responses(TableOptions):
    """What goes with stored positions.

    Parameters
    ----------
    table
        A table with one row per presentation, whose column trial names the positions that were shown.
    until
        The column of --responses that says how many seconds of each trial to use, such as the reaction time.
    pixels_per_degree
        Give this if the positions are in pixels, not degrees.
    """

    table: Annotated[Paths, TABLE, Parameter(name="--responses")] = None
    until: Annotated[str | None, TABLE] = None
    pixels_per_degree: float | None = None


@option_set
class EnergyOptions(RunOptions):
    """The keywords of `ido.dots.energy`.

    Parameters
    ----------
    bin
        The width of a time bin, in seconds.
    align
        Whether bin 1 is a trial's first or its last.
    filter_size
        The filters' size in degrees, along the motion and across it. By default 0.35 0.05, or larger if the
        speed needs that.
    """

    bin: float = 0.1
    align: Literal["onset", "end"] = "onset"
    filter_size: Numbers = None
    out: Out = Path("dots_energy_result")


def energy(
    positions: Positions,
    /,
    *,
    responses: Responses = Responses(),
    stimulus: Stimulus = Stimulus(),
    options: EnergyOptions = EnergyOptions(),
) -> None:
    """Turn dots into a table of motion energy over time, from which credit finds a kernel."""
    if len(stimulus.direction_deg or []) > 1:
        raise InputError(f"Give {option('direction_deg')} once: the direction that counts as positive.")
    if stimulus.pattern != "translation":
        raise InputError(
            f"Energy is summed over space, so it needs dots that translate. Leave out {option('pattern')}."
        )
    speeds = stimulus.speed
    if stimulus.displacement and stimulus.frame_rate and not speeds:
        speeds = [step * stimulus.frame_rate / (stimulus.interleave or 1) for step in stimulus.displacement]
    display: dict[str, Any] = {
        "frame_rate": stimulus.frame_rate,
        "speed": max(speeds) if speeds else None,
        "interleave": stimulus.interleave,
        "task": stimulus.task,
        "direction_deg": stimulus.direction_deg[0] if stimulus.direction_deg else None,
    }
    settings = display | keywords(responses) | keywords(options, without=["seed"])
    run(lambda: ido.dots.energy(positions, **settings), options)
