"""Motion energy: filtered-noise stimuli, frequency bands, their observers, and filters for any video."""

from idealobserver.energy.bands import Partition
from idealobserver.energy.filters import Filter, component, planar, scrambled
from idealobserver.energy.gabor.opponent import opponent_energy
from idealobserver.energy.gabor.pyramid import GaborPyramid, gabor_features
from idealobserver.energy.making import make
from idealobserver.energy.measuring.bands import band_table
from idealobserver.energy.measuring.features import feature_table
from idealobserver.energy.measuring.velocities import velocity_table
from idealobserver.energy.observers import BandObserver, EnergyDetector
from idealobserver.energy.screen import Screen, frame_rate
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
    "scrambled",
    "velocity",
    "velocity_table",
]
