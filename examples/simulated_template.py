"""
Which pixels were used? (simulated)
===================================

A simulated observer looks for a bright ring in noise, but attends only to its upper half. Does the template
show that?
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import idealobserver as ido

# %%
# Write the files that the experiment would leave: the images, and a table with a row for each.
y, x = np.indices((48, 48)) - 23.5
ring = 0.25 * np.exp(-((np.hypot(x, y) - 13) ** 2) / 12)
observer = ido.TemplateObserver(ring * (y < 0), internal_noise=0.7)
trials = ido.simulate(ido.PixelNoise(ring), observer, n_trials=3000)

scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)
np.save(folder / "images.npy", trials.features.reshape(-1, 48, 48))
pd.DataFrame({"present": trials.state, "said": trials.response}).to_csv(folder / "trials.csv", index=False)

# %%
# With the state named, trials with and without the ring are compared only among themselves.
result = ido.template(
    folder / "trials.csv",
    stimuli=folder / "images.npy",
    response="said",
    state="present",
    underlay=ring,
)
scratch.cleanup()
print(result.summary.splitlines()[0])

# %%
# The reliable pixels are in colour, over the ring that was to be found.
result.plot().savefig("simulated_template.svg")
