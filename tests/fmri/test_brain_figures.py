import warnings

import nibabel as nib
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.fmri import underlay
from idealobserver.fmri.brain_figures import Brain, Colours

TILT = Rotation.from_euler("xyz", [20, -15, 30], degrees=True).as_matrix()
GRIDS = [np.diag([2, 3, 4]), np.diag([-2, 3, 4]), [[0, 0, 2], [-3, 0, 0], [0, -4, 0]], 3 * TILT]
ANATOMY_GRID = TILT * [1, -0.8, 1.3]
COLOURS = Colours("viridis", 0, 1, 0.5)


def centre_mm(image):
    """The centre of mass of a drawn picture, in its axes' coordinates."""
    weights = np.ma.filled(image.get_array(), 0)
    left, right, bottom, top = image.get_extent()
    row, column = ((np.indices(weights.shape) + 0.5) * weights).sum(axis=(1, 2)) / weights.sum()
    return left + column / weights.shape[1] * (right - left), bottom + row / len(weights) * (top - bottom)


def head(spot_mm, axes=ANATOMY_GRID, size=41):
    """An image that is dark but for a round spot, on a tilted and mirrored grid."""
    affine = nib.affines.from_matvec(axes, np.array(spot_mm) - axes @ [14.3, 22.6, 17.1])
    positions = nib.affines.apply_affine(affine, np.moveaxis(np.indices([size] * 3), 0, -1))
    return nib.Nifti1Image(np.exp(-((positions - spot_mm) ** 2).sum(axis=-1) / 18), affine)


@pytest.mark.parametrize("shape", [(5, 6, 7), (5, 6, 3)])
@pytest.mark.parametrize("axes", GRIDS)
def test_a_voxel_is_drawn_at_its_place_in_space_however_the_grid_is_stored(axes, shape):
    affine = nib.affines.from_matvec(np.array(axes, dtype=float), [5, -7, 9])
    position = nib.affines.apply_affine(affine, [1, 4, 2])
    values = np.zeros(shape)
    values[1, 4, 2] = 1
    flat = values.ravel("F")
    brain = Brain({"voxels": np.arange(flat.size), "background": np.ones(shape), "affine": affine}, "")
    cuts = brain.slices(flat, 3)
    assert len(cuts) == (3 if shape[2] == 7 else 1)
    for cut in cuts:
        panel = Figure().add_subplot()
        title = brain.draw(panel, flat, cut, COLOURS)
        assert title.replace("−", "-") == f"{'xyz'[cut.axis]} = {position[cut.axis]:.0f} mm"
        assert centre_mm(panel.images[1]) == pytest.approx(np.delete(position, cut.axis), abs=0.1)
        assert [text.get_text() for text in panel.texts] == list("LR" if cut.axis else "PA")
        assert not panel.xaxis_inverted()


@pytest.mark.parametrize("most_voxels", [2**21, 20_000])
def test_anatomy_on_another_grid_lies_under_the_voxel_at_its_place(volumes, monkeypatch, most_voxels):
    monkeypatch.setattr(underlay, "_MOST_VOXELS", most_voxels)
    image, labels = volumes(signal=0, sizes=(-3, 3, 3))
    data = image.get_fdata()
    data[3, 1, 2] += 20 * (labels["label"] == 0)
    scans = ido.fmri.read_scans(nib.Nifti1Image(data, image.affine), labels=labels)
    spot = [-9, 3, 6]
    ido.fmri.decode(scans, permutations=0, underlay=head(spot)).save("out")
    result = ido.load("out")
    assert result.arrays["underlay"].nbytes <= most_voxels
    panels = Figure().subplots(1, 3)
    result.plot("patterns", ax=panels)
    for axis, panel in enumerate(panels):
        assert panel.get_title().replace("−", "-").endswith(f"{spot[axis]} mm")
        assert centre_mm(panel.images[0]) == pytest.approx(np.delete(spot, axis), abs=0.1)


def test_a_group_is_drawn_on_the_mean_of_its_subjects_anatomies(volumes):
    for subject, x in enumerate([2, 6]):
        image, labels = volumes(subject)
        image.to_filename(f"bold{subject}.nii")
        labels.to_csv(f"labels{subject}.csv", index=False)
        head([x, 3, 3], axes=np.eye(3)).to_filename(f"t1_{subject}.nii")
    group = {
        name: ido.fmri.read_scans("bold{subject}.nii", labels="labels{subject}.csv", subject=name)
        for name in "01"
    }
    for scans, x in ((group, 4), (group["1"], 6)):
        with warnings.catch_warnings(
            action="ignore", category=ido.IdealObserverWarning
        ):  # of so few subjects
            arrays = ido.fmri.decode(scans, underlay="t1_{subject}.nii", permutations=0, jobs=1).arrays
        anatomy = underlay.Volume(arrays["underlay"], arrays["underlay_affine"])
        centre = np.average(anatomy.positions().reshape(-1, 3), axis=0, weights=anatomy.values.ravel())
        assert centre == pytest.approx([x, 3, 3], abs=0.1)


@pytest.mark.parametrize("verb", ["decode", "searchlight"])
def test_the_command_checks_the_underlay_before_the_work(volumes, capsys, verb):
    image, labels = volumes()
    image.to_filename("bold.nii")
    labels.to_csv("labels.csv", index=False)
    with pytest.raises(SystemExit):
        main([verb, "bold.nii", "--labels", "labels.csv", "--underlay", "bold.nii"])
    assert "underlay" in capsys.readouterr().err


def test_without_an_underlay_raw_scans_show_the_head_and_centred_ones_the_mask(volumes):
    image, labels = volumes()
    mask = np.zeros(image.shape[:3], dtype=np.uint8)
    mask[:3] = 1

    def background(data):
        scans = ido.fmri.read_scans(
            nib.Nifti1Image(data, image.affine), labels=labels, mask=nib.Nifti1Image(mask, image.affine)
        )
        return ido.fmri.decode(scans, permutations=0).arrays["background"]

    assert background(image.get_fdata()) == pytest.approx(100, abs=3)
    assert (background(image.get_fdata() - 100) == mask).all()


def test_an_underlay_that_cannot_serve_is_refused(volumes, experiment):
    image, labels = volumes()
    scans = ido.fmri.read_scans(image, labels=labels)
    refused = {
        "outside": head([500, 0, 0]),
        "single volume": image,
        "no value above zero": nib.Nifti1Image(np.zeros((4, 4, 4)), np.eye(4)),
        "Could not read": "missing.nii",
        "name no subject": "{subject}.nii",
    }
    for message, source in refused.items():
        with pytest.raises(ido.InputError, match=message):
            ido.fmri.searchlight(scans, underlay=source)
    with pytest.raises(ido.InputError, match="table of patterns"):
        ido.fmri.decode(experiment(), underlay=head([0, 0, 0]))


def test_each_subjects_accuracy_lies_beside_its_own_mean(experiment):
    result = ido.fmri.decode({seed: experiment(seed) for seed in range(6)}, permutations=0, jobs=1)
    own = result.tables["accuracy"].groupby("contrast")["balanced_accuracy"]
    strips = [line for line in result.plot().axes[0].lines if line.get_marker() == "o"]
    for row, (contrast, strip) in enumerate(zip(result.tables["group"]["contrast"], strips, strict=True)):
        assert strip.get_xdata() == pytest.approx(own.get_group(contrast).to_numpy())
        assert (strip.get_ydata().round() == row).all()
