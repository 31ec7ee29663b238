"""Each link beside what its region holds about the state."""

import pandas as pd

from idealobserver.core.result import Result
from idealobserver.fmri.study import group_columns

_ABOUT_THE_STATE = ("balanced_accuracy", "information_nats", "mean_error", "chance", "chance_error")


def beside_accuracy(result: Result, name: str) -> pd.DataFrame:
    """``behaviour`` or ``group_behaviour``, with accuracies between ``state_low`` and ``state_high``."""
    links = result.tables[name]
    accuracy = result.tables["accuracy" if name == "behaviour" else "group"]
    keys = [key for key in (*group_columns(result), "contrast") if key in links and key in accuracy]
    limits = {"low": "state_low", "high": "state_high"}
    about = accuracy.filter([*keys, *_ABOUT_THE_STATE, *limits]).rename(columns=limits)
    return links.merge(about, how="left", on=keys) if keys else links.merge(about, how="cross")
