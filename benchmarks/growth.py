"""How an analysis's time grows with each dimension of a simulated study."""

import contextlib
import resource
import tempfile
import time
import warnings

import numpy as np
import pandas as pd
from timing import COMMAND, run


def cells(n_participants, n_conditions, n_trials):
    """The labels of a study with this many trials for each participant and condition, and their options."""
    labels = pd.DataFrame(
        {
            "subject": np.arange(n_participants).repeat(n_conditions * n_trials),
            "condition": np.tile(np.arange(n_conditions), n_participants * n_trials),
        }
    )
    options = {"by": "condition"} if n_conditions > 1 else {}
    return labels.loc[:, labels.nunique() > 1], options


def write(table, n_files):
    for number, rows in enumerate(np.array_split(np.arange(len(table)), n_files)):
        table.iloc[rows].to_csv(f"part{number:03}.csv", index=False)


def processor_seconds(analysis, study, sizes):
    """Those of the function, from the files to the result; those of the command; and its peak gigabytes."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        options = study(**sizes)
        start = time.process_time()
        analysis("part*.csv", jobs=1, **options)
        function = time.process_time() - start

        flags = [word for name, value in options.items() for word in (f"--{name}", *np.atleast_1d(value))]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        _, peak = run(*COMMAND, analysis.__name__, "part*.csv", *flags, "--jobs", 1, "--out", "out")
        return function, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, peak


def growth(analysis, study, changes):
    """A line for each change of sizes. ``study`` writes the files of those sizes, and gives the options."""
    processor_seconds(analysis, study, {})  # loads the modules
    for sizes in [{}, *changes]:
        function, command, peak = processor_seconds(analysis, study, sizes)
        yield f"{sizes or 'usual'}: {function:.2f} s; the command {command:.1f} s, {peak:.2f} GB"
