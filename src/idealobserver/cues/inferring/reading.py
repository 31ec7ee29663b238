"""What each response is about, and which way round it is coded."""

from collections.abc import Mapping

from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.trials import Trials


def for_model(trials: Trials, model: str, judged: str | None, linear_only: Mapping[str, object]) -> Trials:
    """Check the options against the model. ``linear_only`` are None or False unless the user gave them."""
    if model not in ("linear", "causal"):
        raise InputError(f"{option('model')} is `{model}`. Give `linear` or `causal`.")
    if model == "linear" and judged is not None:
        raise InputError(f"{option('judged')} needs {option('model', 'causal')}. Add that, or leave it out.")
    return trials
