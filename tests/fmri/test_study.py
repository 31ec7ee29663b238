import numpy as np
import pytest

import idealobserver as ido
from idealobserver.core.errors import IdealObserverWarning
from idealobserver.core.options import command_line
from idealobserver.fmri.maps import file_prefixes


def test_subjects_of_one_table_keep_their_own_statuses_and_dropped_trials():
    who, trial = np.divmod(np.arange(72), 24)
    state = np.where(who == 0, 0, trial % 2)  # the first subject has one class
    X = np.random.default_rng(0).normal(size=(72, 4))
    trials = ido.Trials(X, state=state, groups=trial // 6, table={"who": who})
    trials = trials.exclude((trial < 6) | (who == 2), "session")
    with pytest.warns(IdealObserverWarning, match="who 0: Not decoded: one class only"):
        tables = ido.fmri.decode(trials, by="who", permutations=0).tables
    assert tables["accuracy"]["who"].tolist() == [0, 1]
    assert tables["accuracy"].columns[-1] == "status"
    assert tables["accuracy"]["status"].str.split(":").str[0].tolist() == ["one class only", "ok"]
    assert tables["dropped"][["who", "n_trials"]].values.tolist() == [[0, 6], [1, 6], [2, 24]]


def test_a_workers_message_names_options_as_the_user_typed_them(experiment):
    subjects = {"a": experiment(0), "b": experiment(1)}
    with pytest.raises(ido.InputError, match=r"Nothing could be decoded: no such class.*`classes`"):
        ido.fmri.decode(subjects, classes=["x", "y"], jobs=2)
    with command_line(), pytest.raises(ido.InputError, match="`--classes`"):
        ido.fmri.decode(subjects, classes=["x", "y"], jobs=2)
    with pytest.raises(ido.InputError, match="`permutations` is 3"):
        ido.fmri.decode(subjects, permutations=3)


def test_files_are_named_for_their_participant():
    assert file_prefixes(["sub-01", "Ж2", "Zoe\u0308", "../S 3"]) == [
        "sub-01_",
        "sub-Ж2_",
        "sub-Zoë_",
        "sub-S3_",
    ]
    assert file_prefixes([1.1, 11]) == ["sub-1-1_", "sub-11_"]
    alike = file_prefixes(["ab", "AB", "??", "!!", "語" * 200, "語" * 201, "S2"])
    assert len({prefix.casefold() for prefix in alike}) == 7
    assert alike[1].startswith("sub-AB+") and alike[-1] == "sub-S2_"
    assert max(len(prefix.encode()) for prefix in alike) < 210
