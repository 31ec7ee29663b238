"""Tasks made of Gaussian cues."""

from idealobserver.cues.gaussian import GaussianTask

__all__ = ["GaussianTask"]
