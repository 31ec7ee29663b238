"""The methods paragraph of `dots.make`."""

from idealobserver.core.result import Result
from idealobserver.core.wording import listing
from idealobserver.dots.stimulus.display import Display


def methods(result: Result) -> str:
    """The paragraph."""
    dots = Display(**result.settings["stimulus"])
    coherences = listing((f"{each:g}" for each in dots.coherences), quote="")
    return (
        f"Stimuli were made with idealobserver {result.version} (seed {result.seed}), with "
        f"{dots.n_dots:,} dots in a frame, at coherences of {coherences}. A fractional number of "
        f"signal dots was rounded at random. {dots.describe()}"
    )
