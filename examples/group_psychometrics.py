"""
Does vibration mask speed?
==========================

Nine people felt a surface move under a finger, and said whether it was faster than a reference. On half of
the trials it also vibrated (Dallmann, Ernst & Moscatelli, 2015). Did that make the psychometric curve
shallower?
"""

import idealobserver as ido

file = ido.datasets.fetch("vibrotactile") / "vibro_exp3.RData"

# %%
# Each row counts the answers "faster" and "slower" for one person, speed and vibration. These curves barely
# reach their plateaus, so each person is given one lapse rate for both. Two would blur the slopes.
result = ido.threshold(
    file,
    derive="n = faster + slower",
    level="speed",
    response="faster",
    n_trials="n",
    by="vibration",
    common="lapse",
)
print(*result.summary.splitlines()[:2], sep="\n")

# %%
# The curves are those of the population, with 95% confidence bands. Each small point is a person.
result.plot().savefig("group_psychometrics.svg")
