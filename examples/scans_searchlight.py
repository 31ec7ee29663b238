"""
Where do faces and houses differ?
=================================

One person viewed eight kinds of picture in twelve runs (Haxby and others, 2001). We have the back of one
slice. Can its activity tell faces from houses, and which parts of it can?
"""

import idealobserver as ido

folder = ido.datasets.fetch("haxby2001")

# %%
# The file of labels has a row per volume, with its category and its run.
scans = ido.fmri.read_scans(
    folder / "bold.nii.gz",
    labels=folder / "attributes_literal.txt",
    mask=folder / "mask.nii.gz",
)

# %%
# First, all the voxels together. Each run is classified by a decoder that was trained on the others.
decoded = ido.fmri.decode(scans, classes=["face", "house"])
print(decoded.summary.splitlines()[0])

# %%
# Then a small sphere around each voxel. The map shows those that are reliable, corrected for their number.
mapped = ido.fmri.searchlight(scans, classes=["face", "house"], radius=6)
print(mapped.summary.splitlines()[0])
mapped.plot().savefig("searchlight.svg")
