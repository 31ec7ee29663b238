"""
From confidence ratings to an ROC
=================================

Sixteen people said whether a masked grating was horizontal or vertical, and how sure they were (Hellmann,
Zehetleitner & Rausch, 2023). How does sensitivity grow with the mask's delay, in ms?
"""

import warnings

import idealobserver as ido

file = ido.datasets.fetch("ratings") / "MaskOri.RData"

# %%
# The file holds correctness, and confidence from 0 to 4. An ROC needs one scale, which here runs from 1
# (surely horizontal) to 10 (surely vertical).
columns = {
    "said_vertical": "(stimulus == 90) == (correct == 1)",
    "scale": "where(said_vertical, 6 + rating, 5 - rating)",
    "delay": "diffCond",
}
# Some people made too few errors for an ROC of their own. The table "detection" gives each one's status.
warnings.simplefilter("ignore", ido.NotMeasurableWarning)
result = ido.credit(
    file,
    derive=columns,
    response="scale",
    response_type="ordinal",
    state="stimulus",
    by="delay",
)
print(result.summary.splitlines()[0])

# %%
# The diagonal is guessing. The further a curve bows towards the top left, the better the two were told
# apart.
result.plot().savefig("ratings_roc.svg")
