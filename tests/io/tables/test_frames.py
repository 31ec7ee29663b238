import gzip
import struct
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

import idealobserver as ido
from idealobserver.io.tables import frames
from idealobserver.io.tables.reading import read_table

TRIALS = pd.DataFrame(
    {
        "x": [0.5, np.nan, -1.25, 2],
        "block": [1.0, 2.0, np.nan, 2.0],
        "who": pd.Series(["01", "1", None, " Zoë "], dtype=object),
        "key": pd.Categorical(["left", None, "right", "left"]),
    }
)
CSV = "x,block,who,key\n0.5,1,01,left\n,2,1,\n-1.25,,,right\n2.0,2,Zoë,left\n"
WRITERS = {
    "t.rds": lambda name: rdata.write_rds(name, TRIALS),
    "t.RData": lambda name: rdata.write_rda(name, {"trials": TRIALS, "seed": 1.0}),
    "t.parquet": TRIALS.to_parquet,
    "t.sav": lambda name: pyreadstat.write_sav(
        TRIALS.astype({"key": object}).fillna({"key": "", "who": ""}),
        name,
        variable_value_labels={"block": {1: "first"}},
    ),
}


def as_csv(source):
    return read_table(source).cells.to_csv(index=False, lineterminator="\n")


def r_vector(kind, values, **attributes):
    """An object in R's XDR format: 10 is logical, 13 integer, 14 double, 16 text and 19 a list."""
    packed = struct.pack(">2i", kind | ("class_" in attributes) << 8 | bool(attributes) << 9, len(values))
    if kind == 16:
        packed += b"".join(map(r_text, values))
    elif kind == 19:
        packed += b"".join(values)
    else:
        packed += np.array(values, ">f8" if kind == 14 else ">i4").tobytes()
    for name, value in attributes.items():
        packed += struct.pack(">2i", 0x402, 1) + r_text(name.strip("_").replace("_", ".")) + value
    return packed + struct.pack(">i", 254) * bool(attributes)


def r_text(text):
    return struct.pack(">2i", 9, len(text.encode())) + text.encode()


def r_tibble(**columns):
    classes = r_vector(16, ["tbl_df", "tbl", "data.frame"])
    return r_vector(19, list(columns.values()), names=r_vector(16, list(columns)), class_=classes)


def save_rds(packed):
    Path("t.rds").write_bytes(gzip.compress(b"X\n" + struct.pack(">3i", 2, 0x30400, 0x20300) + packed))


@pytest.mark.parametrize("name", WRITERS)
def test_labels_are_those_of_the_csv(name):
    WRITERS[name](name)
    assert as_csv(name) == CSV
    Path(name).write_bytes(Path(name).read_bytes()[:150])
    with pytest.raises(ido.InputError, match="is not a whole"):
        read_table(name)


def test_formats_stack():
    Path("t.csv").write_text(CSV, "utf-8")
    for name, write in WRITERS.items():
        write(name)
    found = read_table("t.*").cells
    assert len(found) == 20 and len(found.drop(columns="file").drop_duplicates()) == 4


def test_shared_files_agree(data):
    folder = data / "formats_tables"
    files = [file for file in folder.iterdir() if file.suffix != ".md"]
    assert len(files) == 8
    assert {as_csv(file) for file in files} == {as_csv(folder / "trials.csv")}


def test_objects_of_r_are_named():
    rdata.write_rda("t.rda", {"a": TRIALS, "b": {"inner": TRIALS}, "m": np.arange(6.0).reshape(3, 2)})
    with pytest.raises(ido.InputError, match=r"t\.rda:a"):
        read_table("t.rda")
    assert as_csv("t.rda:b.inner") == CSV
    assert as_csv("t.rda:m") == "1,2\n0,1\n2,3\n4,5\n"


def test_an_object_that_rdata_fails_on_stops_no_other():
    names = r_vector(19, [r_vector(16, ["a"])] * 2, names=r_vector(16, ["", ""]))
    objects = {
        "counts": r_vector(13, [1], dim=r_vector(13, [1, 1]), dimnames=names),
        "d": r_tibble(x=r_vector(14, [1, 2])),
    }
    chain = b"".join(struct.pack(">2i", 0x402, 1) + r_text(name) + each for name, each in objects.items())
    Path("t.rda").write_bytes(
        b"RDX2\nX\n" + struct.pack(">3i", 2, 0x30400, 0x20300) + chain + struct.pack(">i", 254)
    )
    assert as_csv("t.rda") == "x\n1\n2\n" and "`counts`" in read_table("t.rda").notes[0]


def test_columns_of_r():
    missing = -(2**31)
    save_rds(
        r_tibble(
            hit=r_vector(10, [1, missing, 0]),
            n=r_vector(13, [missing, 2, 3]),
            side=r_vector(
                13,
                [2, missing, 1],
                levels=r_vector(16, ["é", "b"]),
                class_=r_vector(16, ["ordered", "factor"]),
            ),
            z=r_vector(14, [0.5, 1.5, 2.5], dim=r_vector(13, [3, 1])),
            band=r_vector(14, range(6), dim=r_vector(13, [3, 2])),
            day=r_vector(14, [0, np.nan, 365], class_=r_vector(16, ["Date"])),
            id=r_vector(
                14, np.array([2**60 + 1, -(2**63), 7]).view(float), class_=r_vector(16, ["integer64"])
            ),
        )
    )
    assert as_csv("t.rds").split() == [
        "hit,n,side,z,band_1,band_2,day,id",
        f"TRUE,,b,0.5,0,3,1970-01-01,{2**60 + 1}",
        ",2,,1.5,1,4,,",
        "FALSE,3,é,2.5,2,5,1971-01-01,7",
    ]


def test_matrices_and_nested_tables_of_r():
    names = r_vector(19, [struct.pack(">i", 254), r_vector(16, ["x", "y"])])
    save_rds(r_vector(13, [1, 2, 3, -(2**31)], dim=r_vector(13, [2, 2]), dimnames=names))
    assert as_csv("t.rds") == "x,y\n1,3\n2,\n"
    inner = [r_tibble(x=r_vector(14, values)) for values in ([1, 2], [3])]
    save_rds(r_tibble(who=r_vector(16, ["a", "b"]), data=r_vector(19, inner)))
    assert as_csv("t.rds") == "who,element,x\na,1,1\na,1,2\nb,2,3\n"


def test_columns_of_parquet():
    columns = {
        "id": pd.array([2**60 + 1, None], dtype="Int64"),
        "c": np.float32([0.1, 0.2]),
        "hit": [True, False],
        "band": [[1.5, 2], [3, 4]],
        "day": pd.to_datetime(["2020-01-02", None]),
    }
    pd.DataFrame(columns, index=pd.Index([5, 9], name="trial")).to_parquet("t.pqt")
    assert as_csv("t.pqt").split() == [
        "trial,id,c,hit,band_1,band_2,day",
        f"5,{2**60 + 1},0.1,True,1.5,2,2020-01-02",
        "9,,0.2,False,3.0,4,",
    ]


@pytest.mark.parametrize(("name", "module"), [("t.parquet", "pyarrow.parquet"), ("t.sav", "pyreadstat")])
def test_a_missing_library_is_named(name, module, monkeypatch):
    WRITERS[name](name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ido.InputError, match=f"`pip install {module.split('.')[0]}`"):
        read_table(name)


def test_sizes_beyond_the_limits_are_refused(monkeypatch):
    for name, write in WRITERS.items():
        write(name)
    with Path("t.rds").open("r+b") as file:
        file.seek(-4, 2)
        file.write(struct.pack("<I", 2**31))
    with Path("t.sav").open("r+b") as file:
        file.seek(80)  # the number of cases
        file.write(struct.pack("<i", 10**9))
    monkeypatch.setattr(frames, "MOST_CELLS", 10)
    for name in ("t.rds", "t.sav", "t.parquet"):
        with pytest.raises(ido.InputError, match="at most"):
            read_table(name)
