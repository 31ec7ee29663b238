"""
Which pulses were used?
=======================

Five people saw one to five brief pulses of a grating, and said whether their mean contrast was high or low
(Waskom & Kiani, 2018). Did every pulse count alike, and did the trial before sway the choice?
"""

import idealobserver as ido

folder = ido.datasets.fetch("pulses")

# %%
# One file has a row per trial, and the other a row per pulse. They are joined on the columns that they
# share.
result = ido.credit(
    folder / "trial_data.csv",
    samples=folder / "pulse_data.csv",
    position="pulse",
    features="pulse_llr",
    response="response",
    state="target",
    history=1,
)
print(result.summary.splitlines()[0])

# %%
# A flat kernel means that early and late pulses counted alike. Each person's noise may grow with the number
# of pulses. A fit that ignored that would find a false advantage for the first ones.
result.plot().savefig("evidence_weights.svg")

# %%
# The weights of the trial before are in the same units. A positive one means repeating.
result.plot("history").savefig("history.svg")
