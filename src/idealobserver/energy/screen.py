"""From degrees and seconds to pixels and frames."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from idealobserver.core.arrays import as_floats
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.energy.spectrum import Shape, checked_velocity
from idealobserver.io.movies import Movies, MovieSource

_LARGEST = 1e9  # beyond any display, and small enough for products to stay finite


@dataclass(frozen=True)
class Screen:
    """A display's scale, which converts degrees and seconds into pixels and frames.

    Parameters
    ----------
    pixels_per_degree : float
        Pixels per degree of visual angle, at the observer's distance.
    frame_rate : float
        Frames per second.

    Examples
    --------
    2 degrees per second, 3 cycles per degree, and a movie of 0.5 s that is 2° wide:

    >>> screen = Screen(pixels_per_degree=30, frame_rate=60)
    >>> screen.velocity((2, 0)), screen.frequency(3), screen.shape(0.5, 2)
    ((1.0, 0.0), 0.1, (30, 60, 60))
    """

    pixels_per_degree: float
    frame_rate: float

    def __post_init__(self) -> None:
        if not (0 < self.pixels_per_degree < _LARGEST and 0 < self.frame_rate < _LARGEST):
            raise InputError(f"{option('pixels_per_degree')} and {option('frame_rate')} must be positive.")

    def velocity(self, degrees_per_second: ArrayLike) -> tuple[float, float]:
        """Convert a velocity (x, y) to pixels per frame."""
        pixels_per_second = as_floats(degrees_per_second, "velocity") * self.pixels_per_degree
        return checked_velocity(pixels_per_second / self.frame_rate)

    def frequency(self, cycles_per_degree: float) -> float:
        """Convert a spatial frequency to cycles per pixel."""
        return cycles_per_degree / self.pixels_per_degree

    def shape(self, seconds: float, height_deg: float, width_deg: float | None = None) -> Shape:
        """Frames, rows and columns. By default the movie is square."""
        if width_deg is None:
            width_deg = height_deg
        if not all(0 < extent < _LARGEST for extent in (seconds, height_deg, width_deg)):
            raise InputError("The duration and the size must be positive.")
        return (
            round(seconds * self.frame_rate),
            round(height_deg * self.pixels_per_degree),
            round(width_deg * self.pixels_per_degree),
        )


def frame_rate(movies: MovieSource) -> float:
    """Read the frame rate of stored movies.

    Parameters
    ----------
    movies : path or paths
        A folder from `make`, or video files.

    Returns
    -------
    float
        Frames per second.

    See Also
    --------
    Screen : Convert units with this rate.

    Examples
    --------
    >>> from idealobserver.energy import FilteredNoise, make, planar
    >>> folder = make(FilteredNoise(planar()), n_trials=1, frame_rate=75).save("stimuli")
    >>> frame_rate(folder)
    75.0
    """
    return Movies(movies, None).rate()
