"""Small commands with their reports, against version 0.2.0. Name jobs to run only those.

That version is exported from this repository with git. The two take turns, with their modules compiled, and
are timed by the processor's clock. All data are simulated.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import report

REPOSITORY = Path(__file__).parents[1]
RELEASE = "66c9db2"  # 0.2.0
N_TURNS = 9
# pandas loads pyarrow if it finds it, and a default install has none.
HIDE_PYARROW = "import sys; sys.modules['pyarrow'] = None; "
RUN = "from idealobserver.cli.main import main; main()"


def seconds(source, script, words, folder):
    """The processor's time for one command, from its start to its exit."""
    environment = {**os.environ, "PYTHONPATH": str(source), "PYTHONPYCACHEPREFIX": str(folder / "compiled")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    before = os.times()
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-c", script, *words, "--out", out]
        subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def against_the_release(verb, table, flags):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=REPOSITORY)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        table.to_csv(folder / "trials.csv", index=False)
        words = [verb, "trials.csv", *flags.split()]
        sources = (REPOSITORY / "src", folder / "src")
        for install, script in {"without pyarrow": HIDE_PYARROW + RUN, "as installed": RUN}.items():
            turns = [[seconds(each, script, words, folder) for each in sources] for _ in range(1 + N_TURNS)]
            now, then = np.transpose(turns[1:])  # the first turn compiles
            yield (
                f"{install}: {np.median(now):.2f} s against {np.median(then):.2f} s; "
                f"the median ratio is {np.median(now / then):.2f}"
            )


def credit():
    rng = np.random.default_rng(0)
    state = rng.integers(2, size=1000)
    features = rng.normal(size=(1000, 5)) + np.outer(state - 0.5, np.linspace(1, 0.2, 5))
    said = features @ [0.8, 0.6, 0.1, 0, 0.3] + rng.normal(size=1000) > 0
    table = pd.DataFrame(features).add_prefix("x").assign(state=state, said=said.astype(int))
    return against_the_release("credit", table, "--features x* --response said --state state")


def threshold():
    rng = np.random.default_rng(0)
    level = rng.choice(np.geomspace(0.03, 0.5, 7), 400)
    correct = rng.random(400) < 0.98 - 0.48 * np.exp(-((level / 0.15) ** 2))
    table = pd.DataFrame({"level": level, "correct": correct.astype(int)})
    return against_the_release("threshold", table, "--level level --correct correct")


if __name__ == "__main__":
    report(credit, threshold)
