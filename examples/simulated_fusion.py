"""
Were sight and touch fused optimally? (simulated)
=================================================

Twelve simulated people compare sizes by sight, by touch, and by both in slight conflict. Noise makes sight
less reliable. They weigh the cues by their reliabilities, so the analysis should find no departure from
that.
"""

import tempfile
from pathlib import Path

import numpy as np

import idealobserver as ido

# %%
# Write the files that the experiment would leave: one per person and level of noise.
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)
task = ido.cues.CueConflict(np.linspace(-6, 6, 9), conflicts=[-3, 0, 3], names=["sight", "touch"])
rng = np.random.default_rng(0)
for person in range(12):
    sight, touch = rng.lognormal(np.log([1.5, 3.0]), 0.2)
    for noise, blur in {"low": 1, "high": 2.5}.items():
        observer = ido.cues.FusionObserver([sight * blur, touch], lapse=0.02)
        trials = ido.simulate(task, observer, n_trials=900, seed=int(rng.integers(10**6)))
        table = trials.table.assign(subject=person, noise=noise, larger=trials.response)
        table[["sight", "touch"]] = trials.features
        table.to_csv(folder / f"s{person}_{noise}.csv", index=False)

# %%
# A cue's cell is empty where it was absent.
result = ido.cues.fuse(folder / "*.csv", cues=["sight", "touch"], response="larger", by="noise")
scratch.cleanup()
print(*result.summary.splitlines()[2:5], sep="\n")

# %%
# An optimal observer lies on both diagonals.
result.plot().savefig("simulated_fusion.svg")
