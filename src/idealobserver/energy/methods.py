"""The methods paragraph of `energy.make` and of its tables."""

from idealobserver.core.result import Result


def methods(result: Result) -> str:
    """The paragraph."""
    seed = f" (seed {result.seed})" if result.kind == "energy" else ""
    return f"We used idealobserver {result.version}{seed}. {result.settings['description']}"
