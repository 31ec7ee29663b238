"""
How far apart are the fingers?
==============================

People pressed with single fingers in the scanner (Diedrichsen, Yokoi & Arbuckle, 2018). A MATLAB file holds
the patterns of activity of twelve hemispheres. Which fingers have similar ones?
"""

import idealobserver as ido

file = ido.datasets.fetch("fingers") / "data_recipe_correlation.mat"

# %%
# Conditions 1 to 5 are the fingers of one hand. Each cell of the file is taken as one participant.
patterns = ido.fmri.read_patterns(file, features="Data*", label="condVec", run="partVec")
result = ido.fmri.decode(patterns, classes=[1, 2, 3, 4, 5], contrasts="all")
print(result.summary.splitlines()[0])

# %%
# The distances are cross-validated, so that two patterns that do not differ are expected to be zero apart.
result.plot("distances").savefig("finger_patterns.svg")
