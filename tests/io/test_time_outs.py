import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.io.time_outs import without_time_outs

RNG = np.random.default_rng(0)
LEVEL = np.tile([0.02, 0.04, 0.08, 0.16, 0.32], 120)
LATE = RNG.random(600) < 0.08
RIGHT = (RNG.random(600) < 1 - 0.5 * np.exp(-((LEVEL / 0.1) ** 2))) & ~LATE
CELLS = pd.DataFrame({"level": LEVEL, "correct": RIGHT * 1, "side": RNG.choice(["L", "R"], 600)})
TIMES = RNG.uniform(0.3, 2, 600).round(3)


def dropped(cells, **keywords):
    result = ido.threshold(cells, level="level", correct="correct", **keywords)
    return dict(result.tables["dropped"].to_numpy().tolist())


@pytest.mark.parametrize(
    ("usual", "mark"),
    [("f", ""), ("f", "None"), ("f", "NA"), ("f", "timeout"), (TIMES, -1), (TIMES, 0), (TIMES, "")],
)
def test_time_outs_are_no_errors(usual, mark):
    CELLS.assign(
        key=np.where(LATE, np.array(mark, dtype=object), usual), again=np.where(LATE, np.nan, 1)
    ).to_csv("t.csv", index=False)
    found = ido.threshold("t.csv", level="level", correct="correct").tables
    assert found["dropped"].to_numpy().tolist() == [["no response in key", LATE.sum()]]
    answered = ido.threshold(CELLS[~LATE], level="level", correct="correct").tables
    assert found["thresholds"]["threshold"].item() == pytest.approx(
        answered["thresholds"]["threshold"].item(), rel=1e-3
    )


def test_weights_and_templates_drop_them_too_and_history_forgets_them():
    cells = CELLS.assign(key=np.where(LATE, None, "f"))
    for trials in (
        ido.read_trials(cells, features="level", correct="correct", state="side"),
        ido.read_stimuli(cells, np.ones((600, 3, 3)), correct="correct", state="side"),
    ):
        assert len(trials) == (~LATE).sum()
        assert pd.isna(trials.timeline.response).tolist() == LATE.tolist()


def test_other_blanks_are_left_alone():
    assert dropped(CELLS.assign(reward=np.where(RIGHT, TIMES, 0), sound=np.where(RIGHT, "ding", None))) == {}
    assert (
        dropped(CELLS.assign(gaze=np.where(LATE | (np.arange(600) == RIGHT.argmax()), np.nan, TIMES))) == {}
    )
    assert dropped(CELLS.assign(key=np.where(LATE, None, "f")), chance=0) == {}


@pytest.mark.parametrize(("usual", "mark"), [("f", None), ("f", "None"), (TIMES, -1)])
@pytest.mark.filterwarnings("ignore:The threshold is extrapolated")
def test_if_most_errors_are_blank_either_proposed_cure_works(usual, mark):
    unanswered = ~RIGHT & (np.arange(600) % 4 > 0)
    cells = CELLS.assign(key=np.where(unanswered, mark, usual), rt=np.where(unanswered, np.nan, 1))
    with pytest.raises(ido.InputError, match="errors have no response in `key`") as error:
        dropped(cells)
    leave_out, keep = (part.split("`")[0][1:-1] for part in str(error.value).split("`where=")[1:])
    assert sum(dropped(cells, where=leave_out).values()) == unanswered.sum()
    assert dropped(cells, where=keep) == {}


def test_blanks_that_have_nothing_to_do_with_errors_are_rarely_taken_for_time_outs():
    rng = np.random.default_rng(1)
    n_found = 0
    for _ in range(200):
        table = np.where(rng.random((100, 5)) < rng.uniform(0, 0.06, 5), np.nan, 1)
        trials = ido.Trials(np.ones(100), response=(rng.random(100) < 0.7) * 1, table=pd.DataFrame(table))
        n_found += len(without_time_outs(trials)) < 100
    assert n_found <= 4


def test_real_time_outs(data):
    trials = ido.read_levels(data / "optic_flow/trials.csv", level="Coh", correct="Acc")
    assert without_time_outs(trials, "Coh").dropped.index.value_counts().to_dict() == {
        "no response in Response": 128
    }


def test_each_routine_may_have_its_own_keys():
    is_first = np.arange(600) % 2 == 0
    keys = pd.Series(np.where(LATE, "None", "f"))
    assert dropped(CELLS.assign(a=keys.where(is_first), b=keys.mask(is_first))) == {
        "no response in a": (LATE & is_first).sum(),
        "no response in b": (LATE & ~is_first).sum(),
    }


def test_a_column_that_one_block_lacks():
    block = np.arange(600) // 300
    cells = CELLS.assign(block=block, rt=np.where(LATE | (block == 1), np.nan, TIMES))
    assert dropped(cells) == {"no response in rt": LATE[:300].sum()}
    for no_reward in (None, "None"):
        assert not dropped(
            CELLS.assign(block=block, won=np.where(block, None, np.where(RIGHT, "5p", no_reward)))
        )


@pytest.mark.parametrize(("name", "usual", "mark"), [("key", [1, 2] * 300, 0), ("rt", TIMES, 2.5)])
def test_other_codes_are_kept_and_named(name, usual, mark):
    result = ido.threshold(
        CELLS.assign(**{name: np.where(LATE, mark, usual)}), level="level", correct="correct"
    )
    assert f"All {LATE.sum()} trials with `{mark}` in `{name}` are errors" in result.summary
    assert result.tables["dropped"].empty


def test_many_time_outs_are_refused_in_nullable_columns_too():
    unanswered = ~RIGHT & (np.arange(600) % 5 != 1)
    cells = CELLS.assign(key=np.where(unanswered, None, "f")).convert_dtypes()
    with pytest.raises(ido.InputError, match=r"not empty\(key\)"):
        dropped(cells)
