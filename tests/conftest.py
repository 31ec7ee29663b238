import numpy as np
import pandas as pd
import pytest

import idealobserver as ido


@pytest.fixture(scope="session")
def simulated():
    """Trials of a known observer on a known task, as a table that a user might hold."""
    task = ido.cues.GaussianTask([1.2, 0.8, 0.0])
    trials = ido.simulate(task, ido.LinearObserver([1.0, 0.0, 0.6], bias=0.2), n_trials=900, seed=1)
    table = pd.DataFrame(trials.features.round(4), columns=["a", "b", "c"])
    return table.assign(
        subject=np.repeat(["01", "1", "None"], 300),
        state=np.array(["left", "right"])[trials.state],
        choice=np.array(["left", "right"])[trials.response],
    )


@pytest.fixture(scope="session")
def trials(simulated):
    return ido.read_trials(simulated, features=["a", "b", "c"], state="state", response="choice")


@pytest.fixture(scope="session")
def result(trials):
    return ido.credit(trials, by="subject", n_permutations=99, n_resamples=100)
