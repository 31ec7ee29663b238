"""Random-dot motion: stimuli and their observers.

``stimulus`` makes the dots, ``ideal`` has their ideal observers, ``percepts`` the slow-and-smooth model and
its rivals, and ``energies`` their motion energy.
"""

from idealobserver.dots.energies.analysis import energy
from idealobserver.dots.energies.filters import motion_energy
from idealobserver.dots.ideal.bayes import BayesObserver
from idealobserver.dots.ideal.counter import MatchCounter
from idealobserver.dots.percepts.fitting import fit
from idealobserver.dots.percepts.global_motion import NearestNeighbour
from idealobserver.dots.percepts.prediction import predict
from idealobserver.dots.percepts.slow_smooth import SlowSmooth
from idealobserver.dots.random_dots import RandomDots
from idealobserver.dots.reading import read_dots
from idealobserver.dots.stimulus.making import make
from idealobserver.dots.stimulus.rendering import render
from idealobserver.dots.stimulus.trials import DotTrials
from idealobserver.dots.thresholds import threshold

__all__ = [
    "BayesObserver",
    "DotTrials",
    "MatchCounter",
    "NearestNeighbour",
    "RandomDots",
    "SlowSmooth",
    "energy",
    "fit",
    "make",
    "motion_energy",
    "predict",
    "read_dots",
    "render",
    "threshold",
]
