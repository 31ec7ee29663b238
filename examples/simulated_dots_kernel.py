"""
When were the dots used? (simulated)
====================================

A simulated observer judges the direction of random dots, and gives ever less weight to the motion as the
trial goes on. We have only the positions of the dots and the choices. Does the kernel fall?
"""

import numpy as np
import pandas as pd

import idealobserver as ido

# %%
# The observer's weight falls to a third in every 0.25 s, and the choice is noisy.
display = ido.dots.RandomDots(10, [0, 0.016, 0.032], task="direction", speed=5, size=5, duration=0.8)
shown = display.sample(3000)
energy = ido.dots.motion_energy(shown.positions[:, 0], frame_rate=60)
seconds = np.arange(energy.shape[1]) / 60
evidence = energy @ np.exp(-seconds / 0.25)
noise = np.random.default_rng(0).normal(0, 0.5 * evidence.std(), len(evidence))
answers = pd.DataFrame({"trial": np.arange(3000) + 1, "choice": evidence + noise > 0})

# %%
# First the energy of each 0.1 s, and then its weight. For your own dots, give their file, ``frame_rate``
# and ``speed``. Controlling for the signal leaves only what the dots' random fluctuations did.
binned = ido.dots.energy(shown, table=answers).tables["energy"]
result = ido.credit(binned, features="energy_*", response="choice", control="signal")
print(result.summary.splitlines()[0])

# %%
# The band is the 95% confidence interval of each weight.
figure = result.plot()
figure.axes[0].set_xlabel("Time (bins of 0.1 s)")
figure.savefig("simulated_dots_kernel.svg")
