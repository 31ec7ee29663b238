"""Gaussian tasks, and the fusion of cues."""

from idealobserver.cues.causal import causal_inference
from idealobserver.cues.conflict import CueConflict
from idealobserver.cues.fusing.analysis import fuse
from idealobserver.cues.fusing.reading import read_cues
from idealobserver.cues.fusion import correlated_fusion, fisher_fusion, weak_fusion
from idealobserver.cues.gaussian import GaussianTask
from idealobserver.cues.observers import CausalObserver, FusionObserver
from idealobserver.cues.strong import strong_fusion

__all__ = [
    "CausalObserver",
    "CueConflict",
    "FusionObserver",
    "GaussianTask",
    "causal_inference",
    "correlated_fusion",
    "fisher_fusion",
    "fuse",
    "read_cues",
    "strong_fusion",
    "weak_fusion",
]
