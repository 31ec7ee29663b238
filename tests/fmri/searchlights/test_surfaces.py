from pathlib import Path

import nibabel as nib
import nilearn
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.fmri.brain_figures import Colours
from idealobserver.fmri.searchlights.discs import Discs
from idealobserver.fmri.searchlights.meshes import Surface, read_meshes
from idealobserver.fmri.surface_figures import Cortex

FSAVERAGE = Path(nilearn.__file__).parent / "datasets/data/fsaverage5"
MESHES = [FSAVERAGE / f"white_{side}.gii.gz" for side in ("left", "right")]
N_VERTICES = 10242
RUNS, CODES = np.divmod(np.arange(24), 3)
LABELS = pd.DataFrame({"label": np.array(list("abc"))[CODES], "run": RUNS})


def along_edges(path, centres):
    """The lengths of the shortest paths over a whole mesh."""
    points, faces = nib.load(path).agg_data()
    edges = np.unique(np.sort(faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)
    lengths = np.linalg.norm(points.astype(float)[edges[:, 0]] - points[edges[:, 1]], axis=1)
    return dijkstra(sparse.csr_array((lengths, edges.T), (len(points),) * 2), directed=False, indices=centres)


def simulated(seed=0):
    """Both hemispheres' values. Most have none, and the classes differ around the right one's vertex 100."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(2, 24, N_VERTICES)).astype("f4")
    reach = along_edges(MESHES[1], 100)
    values[1][:, reach < 8] += rng.normal(size=(3, (reach < 8).sum()))[CODES]
    values[:, :, reach > 30] = 0
    return values, reach


def gifti(values):
    return nib.GiftiImage(darrays=[nib.gifti.GiftiDataArray(row) for row in values])


def written(values, name="s"):
    paths = [f"{name}_hemi-{side}_beta.func.gii" for side in "LR"]
    for own, path in zip(values, paths, strict=True):
        gifti(own).to_filename(path)
    return paths


def read(images):
    return ido.fmri.read_scans(images, labels=LABELS, design="estimates")


def test_discs_equal_shortest_paths_over_the_whole_mesh():
    vertices = np.flatnonzero(np.random.default_rng(0).random(2 * N_VERTICES) < 0.7)
    discs = Discs(Surface(read_meshes(MESHES), np.arange(2 * N_VERTICES)), vertices, 9)
    centres = np.arange(0, len(vertices), 401)
    for centre, members in zip(vertices[centres], discs.around(centres), strict=True):
        half, vertex = divmod(centre, N_VERTICES)
        within = half * N_VERTICES + np.flatnonzero(along_edges(MESHES[half], vertex) <= 9)
        assert sorted(vertices[members[members >= 0]]) == np.intersect1d(within, vertices).tolist()


def test_the_command_finds_a_patch_and_each_disc_equals_decode(capsys):
    values, reach = simulated()
    LABELS.to_csv("labels.csv", index=False)
    inputs = [*written(values), "--labels", "labels.csv", "--design", "estimates"]
    main(["searchlight", *inputs, "--mesh", *map(str, MESHES[::-1]), "--out", "out"])
    left, right = (nib.load(f"out/p_corrected_hemi-{side}.func.gii").agg_data() for side in "LR")
    assert right[reach < 5].max() <= 0.05 < min(right[reach > 14].min(), left.min())
    assert (right[reach > 30] == 1).all()
    peak = pd.read_csv("out/peaks.csv").iloc[0]
    assert (peak["hemisphere"], peak["n_cluster_voxels"]) == ("R", (right <= 0.05).sum())
    assert reach[peak["vertex"]] < 8
    assert "discs decoded" in capsys.readouterr().out
    assert Path("out/significant.svg").exists()

    disc = ido.Trials(values[1][:, reach <= 6], state=CODES, groups=RUNS)
    tables = ido.fmri.decode(disc, shrink_to="identity", contrasts="all", permutations=0).tables
    for kind, expected in (("accuracy", tables["accuracy"]), ("distance", tables["distances"])):
        found = nib.load(f"out/{kind}_hemi-R.func.gii").agg_data()[100]
        assert found == pytest.approx(expected[kind].mean(), rel=1e-5)


def test_cifti_and_freesurfers_meshes_give_the_same_maps():
    values, reach = simulated()
    expected = ido.fmri.searchlight(read(written(values)), mesh=MESHES).arrays
    models = nib.cifti2.BrainModelAxis
    inside = np.flatnonzero(reach <= 30)
    axis = models.from_mask(np.ones((2, 1, 1)), "thalamus_left", np.eye(4))
    for name in ("cortex_left", "cortex_right"):
        axis += models.from_surface(inside, N_VERTICES, name)
    columns = np.hstack([np.random.default_rng(0).normal(size=(24, 2)), *values[:, :, inside]]).astype("f4")
    image = nib.Cifti2Image(columns, (nib.cifti2.SeriesAxis(0, 1, 24), axis))
    for name, path in zip(("lh.white", "rh.white"), MESHES, strict=True):
        nib.freesurfer.write_geometry(name, *nib.load(path).agg_data())
    result = ido.fmri.searchlight(read(image), mesh=["rh.white", "lh.white"])
    for kind in ("distance", "p_corrected"):
        assert result.arrays[kind] == pytest.approx(expected[kind], abs=1e-5)
    assert "distance.dscalar.nii" in result.files
    assert "2 voxels outside the cortical surface" in result.summary


def test_a_groups_clusters_follow_the_edges():
    subjects = {seed: read(written(simulated(seed)[0], f"s{seed}")) for seed in range(4)}
    result = ido.fmri.searchlight(subjects, mesh=MESHES, permutations=0)
    vertices = result.arrays["voxels"][result.arrays["p_cluster"][0] <= 0.05] - N_VERTICES
    assert 100 in vertices
    assert vertices.min() >= 0
    assert simulated()[1][vertices].max() < 20
    assert result.tables["group_peaks"]["n_cluster_voxels"][0] == len(vertices)
    assert "n_subjects_hemi-L.func.gii" in result.files


def test_meshes_that_do_not_fit_get_one_error(volumes):
    values, _ = simulated()
    paths = written(values)
    Path("notes.txt").write_text("no mesh")
    image, labels = volumes()
    cases = [
        (read(paths), None, "Give each hemisphere's midthickness"),
        (read(paths), MESHES[0], "10,242 vertices of hemisphere R, but `white_left.gii.gz` has 10,242"),
        (read(paths[0]), MESHES[1], "of hemisphere L, but `white_right.gii.gz` has .* of hemisphere R"),
        (read(gifti(values[1, :, :999])), MESHES[1], "have 999 vertices, but"),
        (read(paths), paths, "holds no whole mesh"),
        (read(paths), "notes.txt", "is not a mesh"),
        (read(paths), "absent.gii", "Could not open"),
        (ido.fmri.read_scans(image, labels=labels), MESHES, "Leave out `mesh`"),
    ]
    for scans, mesh, cause in cases:
        with pytest.raises(ido.InputError, match=cause):
            ido.fmri.searchlight(scans, mesh=mesh)


def test_each_view_shows_the_side_that_it_names():
    surface = Surface(read_meshes(MESHES), np.arange(2 * N_VERTICES))
    cortex = Cortex(surface.arrays() | {"voxels": surface.vertex_of}, "")
    x, y, z = surface.coordinates.T

    def coloured(where):
        """For each view that shows those vertices, its label and their mean column, from 0 to 1."""
        found = {}
        for index in cortex.slices(x, 3):
            axes = Figure().add_subplot()
            name = cortex.draw(axes, where * 1.0, index, Colours("Reds", 0, 1, 0.5))
            picture = axes.images[0].get_array()
            if (is_red := picture[..., 0] > 2 * picture[..., 1]).sum() > 100:
                found[name] = (axes.get_xlabel(), np.nonzero(is_red)[1].mean() / is_red.shape[1])
        return found

    assert set(coloured((x < -50) & (z > 25))) == {"left, lateral"}
    assert set(coloured((x > 0) & (x < 10) & (z > 30) & (z < 45) & (abs(y) < 20))) == {"right, medial"}
    front = coloured(y > 50)
    assert len(front) == 6
    assert all((column > 0.5) == label.endswith("right") for label, column in front.values())


@pytest.mark.parametrize("shape", ["infl", "sphere", "flat"])
def test_a_mesh_for_display_gets_a_warning(shape):
    scans = read(written(simulated()[0])[1])
    with pytest.warns(ido.IdealObserverWarning, match="not the brain's millimetres"):
        ido.fmri.searchlight(scans, mesh=FSAVERAGE / f"{shape}_right.gii.gz", permutations=0)
