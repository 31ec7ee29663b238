"""The picture over which a template is drawn."""

from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.behaviour.templates.stimuli import BubbleTrials
from idealobserver.core.arrays import Floats, as_floats
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.io.media.stimuli import read_picture


def read_underlay(given: ArrayLike | str | PathLike[str] | None, trials: Trials) -> Floats | None:
    """Grey levels in the shape of one stimulus: those that are given, or else a picture of `Bubbles`."""
    if given is None:
        return trials.picture if isinstance(trials, BubbleTrials) else None
    picture = read_picture(given) if isinstance(given, str | PathLike) else as_floats(given, "underlay")
    shape = trials.feature_shape
    if len(shape) == 3 and picture.shape == shape[1:]:  # one picture for all the frames of a movie
        picture = np.broadcast_to(picture, shape)
    if picture.squeeze().shape != tuple(side for side in shape if side > 1):
        cure = "Give a picture of the stimuli's size, with one grey level for each pixel."
        if len(shape) == 1 and picture.size == shape[0]:
            cure = f"Give the stimuli's rows and columns with {option('shape')}."
        raise InputError(f"The underlay has shape {picture.shape}, and a stimulus has {shape}. {cure}")
    if not np.isfinite(picture).any():
        raise InputError("The underlay holds no finite number. Give a grey level for each pixel.")
    return picture.reshape(shape).astype(np.float32)
