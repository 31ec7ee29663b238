"""What SPM, FEAT and GLMsingle leave in a first-level folder: estimates, their conditions and their runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing
from idealobserver.fmri.reading.pickles import read_pickled
from idealobserver.io.media.arrays import MOST_CELLS, check_cells, opening, read_matlab
from idealobserver.io.media.images import Series

NO_CONDITION = "estimate of no condition"
# A header's description is cut off at about this many characters.
_LONGEST_DESCRIPTION = 79
# What the description of a condition's beta looks like. The first of these that any beta matches is used.
_SPM_CONDITIONS = (
    r"^(?!.*(\^\d+\*bf|\)x.*\*bf)).*\*bf\(1\)",  # a first basis function, and no modulator or product
    r"\*bf\(1\)",  # any first basis function
    r"^(?!.*\) constant)",  # anything but a run's constant
)
# GLMsingle's models of single trials, from the last and best to the first.
_GLMSINGLE_FILES = ("TYPED_FITHRF_GLMDENOISE_RR", "TYPEC_FITHRF_GLMDENOISE", "TYPEB_FITHRF")


@dataclass(frozen=True)
class Model:
    """One folder's estimates.

    Attributes
    ----------
    files : list of Path
        One per estimate, or GLMsingle's one for all.
    table : DataFrame or None
        Each estimate's ``label``, and its ``run`` within the folder.
    origin : str
        What was read, in a phrase.
    n_others : int
        The estimates that are of no condition.
    weights : list of float
        The factor by which a contrast has multiplied each estimate.
    """

    files: list[Path]
    table: pd.DataFrame | None
    origin: str
    n_others: int = 0
    notes: list[str] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)


def program_of(folder: Path) -> str | None:
    """The program whose first-level results a folder holds."""
    if (folder / "SPM.mat").is_file():
        return "SPM"
    if (folder / "design.con").is_file():
        return "FEAT"
    if any(folder.glob("TYPE[ABCD]_*")):
        return "GLMsingle"
    return None


def read_spm(folder: Path) -> Model:
    """The first beta of each condition in each session."""
    path = folder / "SPM.mat"
    rows = []
    with opening(path, "an estimated first-level model", "Estimate it in SPM, or name the images."):
        spm = read_matlab(path, "SPM", MOST_CELLS)["SPM"]
        names = _listed(spm["xX"]["name"])
        betas = _listed(spm["Vbeta"]["fname"])
        for run, session in enumerate(_structs(spm["Sess"], "Fc", "col"), 1):
            for condition in _structs(session["Fc"], "name", "i"):
                within_session = int(np.ravel(condition["i"])[0]) - 1
                column = int(np.ravel(session["col"])[within_session]) - 1
                if "*bf(1)x" not in names[column]:  # Volterra's products of two conditions
                    rows.append((condition["name"].strip(), run, PureWindowsPath(betas[column]).name))
        basis = spm.get("xBF", {}).get("name", "hrf")
    if not rows:
        raise InputError(f"`{path}` has no conditions, only regressors. Name the betas, with their labels.")
    table = pd.DataFrame(rows, columns=["label", "run", "file"])
    files = [_image(folder, name, [name, f"{name}.gz"]) for name in table.pop("file")]
    notes = []
    if not str(basis).startswith("hrf"):
        notes.append(
            f"The basis is `{basis}`, and only its first function is read, which may miss the response."
        )
    return Model(files, table, "SPM's betas", len(betas) - len(files), notes)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _structs(array: Any, telling: str, other: str) -> list[dict[str, Any]]:
    """Two fields of a struct array's elements. They come as a list per field, unless there is one."""
    if not isinstance(array, dict) or telling not in array:  # MATLAB's empty matrix
        return []
    if not isinstance(array[telling], list):
        return [array]
    return [{telling: one, other: two} for one, two in zip(array[telling], array[other], strict=True)]


def spm_conditions(images: Sequence[Series]) -> list[bool] | None:
    """Which images are a condition's estimate, if their headers say that some are SPM's betas."""
    texts = [each.description if each.n_volumes == 1 else "" for each in images]
    is_beta = [text.startswith("spm_spm:beta") for text in texts]
    if not any(is_beta):
        return None
    for wanted in _SPM_CONDITIONS:
        found = [re.search(wanted, text) is not None for text in texts]
        if any(own and beta for own, beta in zip(found, is_beta, strict=True)):
            break
    is_cut = [len(text) >= _LONGEST_DESCRIPTION and not re.search(r"\*bf\(\d", text) for text in texts]
    return [own or cut or not beta for own, cut, beta in zip(found, is_cut, is_beta, strict=True)]


def read_feat(folder: Path) -> Model:
    """The copes that are one regressor against the baseline."""
    path = folder / "design.con"
    with opening(path, "a file of FEAT's contrasts", "Copy it again from the analysis."):
        head, matrix = path.read_text("utf-8", errors="replace").split("/Matrix")
        contrasts = np.array([row.split() for row in matrix.splitlines() if row.strip()], dtype=float)
    names = {int(number): name.strip(' \t"') for number, name in re.findall(r"/ContrastName(\d+)(.*)", head)}
    copes: dict[int, int] = {}  # each regressor's first
    for number, weights in enumerate(contrasts, 1):
        if np.count_nonzero(weights) == 1 and weights.sum() > 0:
            copes.setdefault(int(weights.argmax()), number)
    numbers = list(copes.values())
    if not numbers or not all(names.get(number) for number in numbers):
        raise InputError(
            f"`{path}` needs a named contrast for each condition alone, with one positive weight. Add them "
            "in FEAT, or name the images, with their labels."
        )
    stats = "reg_standard/stats" if (folder / "reg_standard/stats").is_dir() else "stats"
    files = [
        _image(folder / stats, f"cope{number}", [f"cope{number}.{kind}" for kind in ("nii.gz", "nii", "img")])
        for number in numbers
    ]
    notes = []
    if stats == "stats":
        notes.append(
            "There is no `reg_standard/stats`, so each run's copes are in its own space. Unless the runs "
            "were aligned before FEAT, apply `featregapply` first."
        )
    table = pd.DataFrame({"label": [names[number] for number in numbers], "run": 1})
    scales = [float(contrasts[number - 1].sum()) for number in numbers]
    return Model(files, table, f"FEAT's copes in `{stats}`", len(contrasts) - len(numbers), notes, scales)


def _image(folder: Path, name: str, spellings: list[str]) -> Path:
    for spelling in spellings:
        if (folder / spelling).exists():
            return folder / spelling
    raise InputError(f"`{folder}` lacks `{name}`, which its model names. Copy the whole first-level folder.")


def read_glmsingle(folder: Path) -> Model:
    """The last model's file, and each trial's condition if ``DESIGNINFO`` is there. No beta is read yet."""
    for stem in _GLMSINGLE_FILES:
        betas = _only(folder, stem)
        if betas is not None:
            break
    else:
        raise InputError(f"`{folder}` holds no betas of single trials. Let GLMsingle save type B, C or D.")
    design = _only(folder, "DESIGNINFO")
    origin = f"GLMsingle's `{betas.name}`"
    if design is None:
        return Model([betas], None, origin)
    with opening(design, "GLMsingle's record of the design", "Copy it again from the analysis."):
        conditions, n_trials = (
            np.ravel(each).astype(int) for each in _arrays(design, "stimorder", "numtrialrun")
        )
        runs = np.repeat(np.arange(len(n_trials)) + 1, n_trials)
        table = pd.DataFrame({"label": conditions, "run": runs})
    first = 1 if design.suffix == ".mat" else 0
    note = f"GLMsingle's conditions are the columns of its design, numbered from {first}."
    return Model([betas], table, origin, notes=[note])


def glmsingle_betas(path: Path) -> NDArray[Any]:
    """The betas, with trials along the last axis. MATLAB's have lost any axis of length 1."""
    name = "modelmd" if path.suffix == ".mat" else "betasmd"
    with opening(path, "a file of GLMsingle's betas", "Copy it again from the analysis."):
        [betas] = _arrays(path, name)
        return np.atleast_2d(betas)


def _only(folder: Path, stem: str) -> Path | None:
    found = [path for kind in ("npy", "hdf5", "mat") if (path := folder / f"{stem}.{kind}").exists()]
    if len(found) > 1:
        raise InputError(f"`{folder}` holds {listing(path.name for path in found)}. Move all but one away.")
    return found[0] if found else None


def _arrays(path: Path, *names: str) -> list[NDArray[Any]]:
    if path.suffix == ".npy":
        return read_pickled(path, names)
    if path.suffix == ".mat":
        return [np.asarray(read_matlab(path, name, MOST_CELLS)[name]) for name in names]
    import h5py

    with h5py.File(path) as file:
        for name in names:
            check_cells(file[name].shape, f"`{name}` in `{path.name}`")
        return [file[name][()] for name in names]
