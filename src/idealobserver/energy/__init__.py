"""Motion energy: filtered-noise stimuli, frequency bands, their observers, and filters for any video."""

from idealobserver.energy.bands import Partition
from idealobserver.energy.filters import Filter, Screen, component, planar
from idealobserver.energy.gabor import GaborPyramid, gabor_features, opponent_energy
from idealobserver.energy.making import make
from idealobserver.energy.measuring import band_table, feature_table, frame_rate, velocity_table
from idealobserver.energy.observers import BandObserver, EnergyDetector
from idealobserver.energy.stimulus import FilteredNoise
from idealobserver.energy.velocity import local_velocity, velocity

__all__ = [
    "BandObserver",
    "EnergyDetector",
    "Filter",
    "FilteredNoise",
    "GaborPyramid",
    "Partition",
    "Screen",
    "band_table",
    "component",
    "feature_table",
    "frame_rate",
    "gabor_features",
    "local_velocity",
    "make",
    "opponent_energy",
    "planar",
    "velocity",
    "velocity_table",
]
