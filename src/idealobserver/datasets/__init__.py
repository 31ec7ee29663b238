"""Public data on which to try the analyses."""

from idealobserver.datasets.fetching import fetch

__all__ = ["fetch"]
