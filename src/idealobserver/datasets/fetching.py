"""Download a public data set once, and check it against its checksums."""

import os
import shutil
import sys
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path

import pooch
import requests

from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.wording import listing

SERVER = "https://raw.githubusercontent.com"
VARIABLE = "IDEALOBSERVER_DATA"


@dataclass(frozen=True)
class DataSet:
    """One entry of ``catalogue.toml``."""

    about: str
    credit: str
    licence: str
    repository: str
    commit: str
    files: dict[str, list[str]]

    def checksum(self, file: str) -> str:
        """The file's SHA-256."""
        return self.files[file][1]

    def url(self, file: str) -> str:
        """The file as it stood at the commit, so that it never changes."""
        return f"{SERVER}/{self.repository}/{self.commit}/{self.files[file][0]}/{file}"

    def holds(self, folder: Path, file: str) -> bool:
        """Whether the folder has this file, unchanged."""
        path = folder / file
        return path.is_file() and pooch.file_hash(str(path)) == self.checksum(file)


@cache
def catalogue() -> dict[str, DataSet]:
    """Every data set, by name."""
    text = resources.files(__package__).joinpath("catalogue.toml").read_text("utf-8")
    return {name: DataSet(**entry) for name, entry in tomllib.loads(text).items()}


def fetch(name: str, *, folder: str | Path | None = None) -> Path:
    """The folder that holds a public data set, which is downloaded the first time.

    If the variable ``IDEALOBSERVER_DATA`` names a folder with the set's files in ``NAME/``, unchanged, they
    are used and nothing is downloaded. Otherwise they go to your system's folder for caches. The credit and
    the licence are printed on the first call. Please cite those who collected the data.

    Parameters
    ----------
    name
        ``"pulses"``, ``"haxby2001"``, ``"fingers"``, ``"vibrotactile"`` or ``"ratings"``. Each is under 4 MB.
    folder
        Also copy the files into this folder, and return it. No file of yours is replaced.

    Examples
    --------
    >>> import idealobserver as ido
    >>> folder = ido.datasets.fetch("pulses")  # doctest: +SKIP
    >>> (folder / "trial_data.csv").is_file()  # doctest: +SKIP
    True
    """
    if name not in catalogue():
        raise InputError(f"There is no data set `{name}`. Choose among {listing(catalogue())}.")
    source = _given_folder(name) or _downloaded(name)
    _print_credit(name)
    if folder is None:
        return source
    return _copied(catalogue()[name], source, Path(folder).expanduser())


def _given_folder(name: str) -> Path | None:
    if not os.environ.get(VARIABLE):
        return None
    folder = Path(os.environ[VARIABLE]).expanduser().resolve() / name
    data = catalogue()[name]
    if all(data.holds(folder, file) for file in data.files):
        return folder
    return None


def _downloaded(name: str) -> Path:
    data = catalogue()[name]
    folder = Path(pooch.os_cache("idealobserver")) / name
    downloader = pooch.Pooch(
        folder,
        base_url="",
        registry={file: data.checksum(file) for file in data.files},
        urls={file: data.url(file) for file in data.files},
    )
    cure = f"put the unchanged files in a folder `{name}`, and name its parent in the variable {VARIABLE}"
    for file in data.files:
        try:
            downloader.fetch(file)
        except (requests.ConnectionError, requests.Timeout) as error:
            raise InputError(
                f"`{name}` must be downloaded, but there is no network connection to {SERVER}. "
                f"Connect and try again, or {cure}."
            ) from error
        except (requests.RequestException, ValueError) as error:  # the second is pooch's for a wrong checksum
            raise InputError(
                f"{data.url(file)} did not give the expected file. Try again later, or {cure}."
            ) from error
    return folder


@cache  # so that it is printed once
def _print_credit(name: str) -> None:
    data = catalogue()[name]
    print(f"{name}: {data.about}.\nCredit: {data.credit}.\nLicence: {data.licence}.", file=sys.stderr)


def _copied(data: DataSet, source: Path, folder: Path) -> Path:
    missing = [file for file in data.files if not data.holds(folder, file)]
    for file in missing:
        if (folder / file).exists():
            raise InputError(
                f"`{folder / file}` differs from the published file, and is left as it is. "
                f"Name another folder ({option('folder')})."
            )
    for file in missing:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / file, folder / file)
    return folder
