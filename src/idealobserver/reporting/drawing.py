"""A figure that a result can have."""

from collections.abc import Callable
from typing import NamedTuple

from matplotlib.figure import Figure

from idealobserver.core.result import Result
from idealobserver.reporting.canvas import Canvas, NewFigure, final_svg
from idealobserver.reporting.user_axes import UserAxes


class Drawing(NamedTuple):
    """How to draw a figure, and what it shows."""

    draw: Callable[[Canvas, Result], None]
    caption: str

    def plot(self, result: Result, ax: object = None) -> Figure:
        """Draw in a new figure, or on the user's axes, and give the figure."""
        canvas = NewFigure() if ax is None else UserAxes(ax)
        with canvas.drawing():
            self.draw(canvas, result)
        return canvas.figure

    def svg(self, result: Result) -> bytes:
        """The figure as the report shows it."""
        return final_svg(self.plot(result))
