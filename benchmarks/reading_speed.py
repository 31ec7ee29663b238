"""The table reader against pandas, and how soon input past a limit is refused. All tables are simulated."""

import resource
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import openpyxl
import pandas as pd
from timing import COMMAND, report, run, timed

import idealobserver as ido
from idealobserver.io.tables.reading import read_table


def table(n_rows, n_features):
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(rng.normal(size=(n_rows, n_features)).round(4)).add_prefix("band_")
    sides = np.array(["left", "right"])[rng.integers(2, size=(2, n_rows))]
    return cells.assign(
        subject=rng.choice(["S1", "S2", "S3"], n_rows),
        block=rng.integers(12, size=n_rows),
        trial=np.arange(n_rows),
        state=sides[0],
        choice=sides[1],
    )


def coded(cells):
    """The hardest case: short numeric labels, which must stay as written, and few features."""
    return cells.assign(
        subject=cells["subject"].str[1],
        state=(cells["state"] == "left") * 1,
        choice=(cells["choice"] == "left") * 1,
    )


def against_pandas():
    with tempfile.TemporaryDirectory() as folder:
        for n_rows, n_features, suffix in (
            (100_000, 3, "csv"),
            (10**6, 3, "csv"),
            (10**6, 30, "csv"),
            (10**6, 2, "csv"),
            (20_000, 10, "xlsx"),
            (100_000, 10, "json"),
        ):
            file, cells = Path(folder, f"trials.{suffix}"), table(n_rows, n_features)
            cells = coded(cells) if n_features == 2 else cells
            if suffix == "json":
                cells.to_json(file, orient="records")
            else:
                (cells.to_csv if suffix == "csv" else cells.to_excel)(file, index=False)
            peer = {
                "csv": pd.read_csv,
                "json": pd.read_json,
                "xlsx": lambda file: pd.read_excel(file, engine="calamine"),
            }[suffix]
            readers = (
                partial(peer, file),
                partial(read_table, file, numbers=["band_*"]),
                partial(ido.read_trials, file, features="band_*", response="choice", state="state"),
            )
            # Taking turns spreads the machine's slow spells over all three.
            theirs, ours, whole = np.min([[timed(each, 1)[0] for each in readers] for _ in range(7)], axis=0)
            expected, found = readers[0](), readers[1]()
            pd.testing.assert_frame_equal(found.cells, expected, check_dtype=False)
            seconds, peak = run(*COMMAND, "check", file)
            yield (
                f"{n_rows:,} x {n_features + 5} as {suffix}: {ours:.2f} s, {ours / theirs:.2f} of pandas' "
                f"time, as trials {whole / theirs:.2f}; check {seconds:.1f} s, {peak:.2f} GB"
            )


def small_files():
    for n_rows in (60, 1000):
        with tempfile.TemporaryDirectory() as folder:
            cells = table(300 * n_rows, 5)
            files = [Path(folder, f"{number}.csv") for number in range(300)]
            for number, file in enumerate(files):
                cells[number * n_rows : (number + 1) * n_rows].to_csv(file, index=False)
            theirs, expected = timed(
                lambda files=files: pd.concat(map(pd.read_csv, files), ignore_index=True)
            )
            ours, found = timed(partial(read_table, files, numbers=["band_*"]))
            whole, _ = timed(
                partial(ido.read_trials, files, features="band_*", response="choice", state="state")
            )
            pd.testing.assert_frame_equal(found.cells.drop(columns="file"), expected, check_dtype=False)
            yield (
                f"300 files of {n_rows:,} rows: {ours:.2f} s, {ours / theirs:.2f} of pandas' time, as trials "
                f"{whole / theirs:.2f}"
            )


def past_a_limit():
    """Each command has 2 GB of address space."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cells.csv").write_text("a," * 999 + "b\n" + ("1," * 999 + "2\n") * 201_000)
        with Path(folder, "bytes.csv").open("wb") as stream:
            stream.truncate(2**35)
        book, header = openpyxl.Workbook(), nib.Nifti1Header()
        book.active["A1"], book.active["XFD1048576"] = "a", 1
        book.save(Path(folder, "far.xlsx"))
        header.set_data_shape((30_000, 30_000, 30_000, 10))
        Path(folder, "huge.nii").write_bytes(header.binaryblock + bytes(100))
        Path(folder, "labels.txt").write_text("label run\n" + "a 1\nb 2\n" * 5)
        np.lib.format.open_memmap(Path(folder, "movie.npy"), "w+", np.uint8, (1000, 1000, 1000))
        for words in (
            "check cells.csv",
            "check bytes.csv",
            "check far.xlsx",
            "decode huge.nii --labels labels.txt",
            "dots make --n-dots 1000000000",
            "dots make --n-trials 1000000000",
            "dots threshold --observer bayes --n-dots 1000000000",
            "energy make --size 100000",
            "energy make --n-trials 1000000000",
            "energy bands movie.npy --velocity 1 0",
            "energy velocity movie.npy",
        ):
            start = time.perf_counter()
            done = subprocess.run(
                [*COMMAND, *words.split()],
                cwd=folder,
                capture_output=True,
                text=True,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2),
            )
            yield (
                f"{words}: exit {done.returncode} in {time.perf_counter() - start:.1f} s. "
                f"{done.stderr[:110].strip()}"
            )


if __name__ == "__main__":
    report(against_pandas, small_files, past_a_limit)
