"""Random-dot motion: stimuli and their observers."""

from idealobserver.dots.bayes import BayesObserver
from idealobserver.dots.counter import MatchCounter
from idealobserver.dots.fitting import fit
from idealobserver.dots.global_motion import NearestNeighbour
from idealobserver.dots.making import make
from idealobserver.dots.prediction import predict
from idealobserver.dots.reading import read_dots
from idealobserver.dots.rendering import render
from idealobserver.dots.slow_smooth import SlowSmooth
from idealobserver.dots.stimulus import RandomDots
from idealobserver.dots.thresholds import threshold
from idealobserver.dots.trials import DotTrials

__all__ = [
    "BayesObserver",
    "DotTrials",
    "MatchCounter",
    "NearestNeighbour",
    "RandomDots",
    "SlowSmooth",
    "fit",
    "make",
    "predict",
    "read_dots",
    "render",
    "threshold",
]
