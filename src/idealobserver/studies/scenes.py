"""The statistics of optic flow, which Lu's slides give as the ground for the slow-and-smooth prior.

The camera is a pinhole of focal length 1 that looks along z, with y upwards. Lengths are in metres.
"""

import numpy as np
import pandas as pd
from scipy import stats

from idealobserver.core.arrays import Floats
from idealobserver.core.seeds import generator
from idealobserver.core.wording import span
from idealobserver.studies.parts import Claim, Data, Part, Setup, curves

_N_SCENES = 200
_N_PIXELS = 128  # along each side of an image that spans 53°
_PIXEL = 1 / _N_PIXELS
_CENTRES = (np.arange(_N_PIXELS) + 0.5) * _PIXEL - 0.5
_X, _Y = np.meshgrid(_CENTRES, _CENTRES)
# A walker among bushes and trees, before a distant backdrop.
_EYE_HEIGHT = 1.5
_FARTHEST = 50.0
_N_DISCS = 30
_DISC_DEPTHS = (2.0, 30.0)
_DISC_RADII = (0.2, 1.5)
# Standard deviations per frame, along and about x, y and z: a walk with a steady gaze, filmed at 25 Hz.
_TRANSLATION_SD = (0.02, 0.005, 0.05)
_ROTATION_SD = (0.001, 0.002, 0.0005)  # radians
# Histograms span this many standard deviations each way, in an odd number of bins, so one is about 0.
_REACH = 8
_N_BINS = 49
_NEAR_ZERO = 0.5  # of the root mean square, within which a Gaussian lies well under half of the time
_SCENES = Data("simulated", "simulated scenes of our own, in place of natural ones", stand_in=True)


def flow(setup: Setup) -> Part:
    """Log-histograms of the flow and its derivatives."""
    rng = generator(setup.seed, "scenes")
    fields = [
        image_flow(_X, _Y, _depths(rng), rng.normal(0, _TRANSLATION_SD), rng.normal(0, _ROTATION_SD))
        for _ in range(_N_SCENES)
    ]
    u, v = np.swapaxes(fields, 0, 1) / _PIXEL  # each (scene, row, column), in pixels per frame
    quantities = {
        "u (pixels/frame)": u,
        "∂u/∂x (per frame)": np.diff(u, axis=2),
        "∂u/∂y (per frame)": np.diff(u, axis=1),
        "v (pixels/frame)": v,
        "∂v/∂x (per frame)": np.diff(v, axis=2),
        "∂v/∂y (per frame)": np.diff(v, axis=1),
    }
    table = pd.concat(_histogram(values.ravel()).assign(xlabel=name) for name, values in quantities.items())
    kurtoses = [stats.kurtosis(each, axis=None, fisher=False) for each in quantities.values()]
    of_u, of_u_by_x, of_u_by_y, of_v, of_v_by_x, of_v_by_y = kurtoses
    of_derivatives = np.array([of_u_by_x, of_u_by_y, of_v_by_x, of_v_by_y])
    near_zero = np.array([np.mean(np.abs(each) < _NEAR_ZERO * _rms(each)) for each in quantities.values()])
    gaussian_near_zero = 2 * stats.norm.cdf(_NEAR_ZERO) - 1
    claim = Claim(
        "Natural flow is mostly slow and smooth.",
        f"Of the flow and its derivatives, {span(near_zero, '.0%')} lay near zero. They are not the prior's "
        f"Gaussians, whose kurtosis is 3: it was {of_u:.0f} for u, {of_v:.0f} for v, and "
        f"{span(of_derivatives, ',.0f')} for the derivatives, which jump at the edges of objects.",
        _SCENES,
        "Each lies within half its root mean square of zero more often than a Gaussian's "
        f"{gaussian_near_zero:.0%}.",
        bool((near_zero > gaussian_near_zero).all()),
    )
    figure = curves(
        table,
        "The flow's horizontal and vertical components, u and v, and their derivatives. The prior makes each "
        "Gaussian, and is drawn with the flow's own mean square.",
        ylabel="Share of pixels",
        log_range=[1e-5, 1.5],
    )
    text = (
        f"The slides show Roth and Black's (2005) histograms. Ours are from {_N_SCENES} simulated scenes, in "
        "which a camera moves among discs above a ground plane. The kurtoses depend on those scenes, and "
        "for derivatives on the size of a pixel."
    )
    return Part("The statistics of flow", text, [figure], [claim])


def image_flow(x: Floats, y: Floats, depth: Floats, translation: Floats, rotation: Floats) -> Floats:
    """The velocity, (2, ...), of the image of still points at these depths, as the camera moves and turns."""
    points = depth[..., None] * np.stack([x, y, np.ones_like(x)], axis=-1)
    dx, dy, dz = np.moveaxis(-translation - np.cross(rotation, points), -1, 0)
    return np.array([(dx - x * dz) / depth, (dy - y * dz) / depth])


def _depths(rng: np.random.Generator) -> Floats:
    """The depth at each pixel of a scene whose discs face the camera."""
    depth: Floats = _EYE_HEIGHT / np.maximum(-_Y, _EYE_HEIGHT / _FARTHEST)  # the ground, then the backdrop
    for _ in range(_N_DISCS):
        distance = rng.uniform(*_DISC_DEPTHS)
        radius = rng.uniform(*_DISC_RADII)
        centre_x = rng.uniform(-0.5, 0.5) * distance
        centre_y = rng.uniform(-_EYE_HEIGHT, _EYE_HEIGHT)
        covered = (_X * distance - centre_x) ** 2 + (_Y * distance - centre_y) ** 2 < radius**2
        depth[covered & (distance < depth)] = distance
    return depth


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _histogram(values: Floats) -> pd.DataFrame:
    """The share of the values in each bin, and that of a Gaussian about zero with their mean square."""
    spread = _rms(values)
    width = 2 * _REACH * spread / _N_BINS
    centres = width * (np.arange(_N_BINS) - _N_BINS // 2)
    edges = np.append(centres, centres[-1] + width) - width / 2
    shares = {
        "simulated flow": np.histogram(values, edges)[0] / len(values),
        "the prior's Gaussian": np.diff(stats.norm.cdf(edges, scale=spread)),
    }
    return pd.concat(pd.DataFrame({"series": name, "x": centres, "y": each}) for name, each in shares.items())
