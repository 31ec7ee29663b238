import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import idealobserver as ido
from idealobserver import cues
from idealobserver.cli.main import main
from idealobserver.cues.fusing.families import PRECISION, SHIFT, Rated, Reports
from idealobserver.model.lapses import Lapse
from idealobserver.model.observer_model import Model
from idealobserver.model.responses.ratings import Criteria
from idealobserver.model.terms import Columns

TASK = cues.CueConflict(np.arange(-8, 9, 2), [-3, 0, 3])
# How each type is simulated, and how it is fitted.
TYPES = {
    "binary": ({}, {}),
    "ordinal": ({"criteria": [-4, 0, 2, 5]}, {"response_type": "ordinal"}),
    "continuous": ({"continuous": True}, {}),
    "circular": ({"period": 40}, {"period": 40}),
}


def simulate(name, n_trials=2000, seed=0, sigmas=(2, 3), task=TASK, **observer):
    person = cues.FusionObserver(sigmas, **TYPES[name][0], **observer)
    trials = ido.simulate(task, person, n_trials=n_trials, seed=seed)
    return pd.DataFrame(trials.features, columns=trials.names).assign(key=trials.response)


def fuse(table, name="binary", **options):
    return cues.fuse(table, cues=["a", "b"], response="key", **TYPES[name][1] | options)


def fed(channel, columns, start):
    term = Columns(columns, name=channel)
    term.channel = channel
    term.start = start
    return term


@pytest.mark.parametrize("name", ["ordinal", "continuous", "circular"])
def test_derivatives_match_differences(name):
    rng = np.random.default_rng(0)
    terms = [fed("mean", rng.normal(size=(60, 2)), 0.3), fed(PRECISION, np.eye(2)[[0, 1] * 30], 0.7), Lapse()]
    if name == "ordinal":
        family = Rated(rng.integers(4, size=60) - 1.5)
        terms.append(Criteria(family))
    else:
        family = Reports(rng.normal(size=60), 0.2, 9 if name == "circular" else None)
        terms.append(fed(SHIFT, rng.normal(size=60), 0.1))
    model = Model(family, terms)
    at = model.start + 0.05
    steps = 1e-5 * np.eye(len(at))
    here, above, below = (model.evaluate(each) for each in (at[None], at + steps, at - steps))
    assert here.gradient[0] == pytest.approx((above.value - below.value) / 2e-5, abs=1e-5)
    assert here.information[0] == pytest.approx((below.gradient - above.gradient) / 2e-5, abs=1e-4)


@pytest.mark.parametrize("name", TYPES)
def test_the_default_fit_matches_a_general_optimiser(name):
    table = simulate(name, 1200, lapse=0.06)
    values = table[["a", "b"]].fillna(0).to_numpy()
    y = table["key"].to_numpy()
    kind = table[["a", "b"]].notna().to_numpy() @ [1, 2] - 1
    sizes = np.array([2, 2, 3]) - (name == "circular")  # of each set's mean

    def cost(p):
        sigmas = p[:3]
        weight = p[3]
        lapse = p[4]
        biases = p[5:8]
        gains = p[8:11]
        level = (np.array([[1, 0], [0, 1], [weight, 1 - weight]])[kind] * values).sum(axis=1) + biases[kind]
        sigma = sigmas[kind]
        gain = gains[kind]
        unbiasing = 0
        if name == "binary":
            made = stats.norm.cdf((2 * y - 1) * level / sigma)
            guess = 0.5
        elif name == "ordinal":
            criteria = np.array([-np.inf, p[11], 0, p[12], p[13], np.inf])
            gain = np.where(kind == 0, 1, gain)
            above, below = (special.ndtr((criteria[k] / gain - level) / sigma) for k in (y, y - 1))
            made = above - below
            guess = 0.2
        elif name == "continuous":
            made = stats.norm.pdf(y, gain * level, gain * sigma)
            guess = stats.cauchy.pdf(y, np.median(y), stats.iqr(y))
            unbiasing = sizes @ np.log(gains * sigmas)
        else:
            lengths = np.exp(-((sigmas * np.pi / 20) ** 2) / 2)
            kappas = [
                optimize.brentq(lambda k, r=r: special.i1e(k) / special.i0e(k) - r, 1, 99) for r in lengths
            ]
            made = stats.vonmises.pdf((y - level) * np.pi / 20, np.array(kappas)[kind])
            guess = 0.5 / np.pi
            unbiasing = sizes @ np.log(sigmas)
        return -np.log((1 - lapse) * made + lapse * guess).sum() - unbiasing

    start = [2, 3, 1.7, 0.7, 0.05, 0, 0, 0, 1, 1, 1, -4, 2, 5]
    bounds = (
        [(1, 4)] * 3 + [(0, 1), (0.01, 0.2)] + [(-4, 4)] * 3 + [(0.5, 2)] * 3 + [(-6, -1), (1, 3), (3.5, 9)]
    )
    best = optimize.minimize(cost, start, bounds=bounds, tol=1e-11).x
    tables = fuse(table, name).tables
    ours = [
        *tables["conditions"]["sigma"],
        tables["fusion"]["observed_weight"][0],
        tables["conditions"]["lapse"][0],
    ]
    assert ours == pytest.approx(best[:5], rel=2e-3)


@pytest.mark.parametrize("slip", [99999, -1e12])
def test_slips_move_no_estimate_though_they_are_remembered_or_beyond_the_greatest_conflict(slip):
    table = simulate("continuous").assign(hand=np.arange(2000) // 7 % 2)
    table["key"] += 20 * table["hand"]
    slipped = table.assign(key=table["key"].mask(table.index % 97 == 5, slip))
    options = {"history": 1, "control": "hand", "drift": True}
    clean, found = (fuse(each, **options).tables for each in (table, slipped))
    for name, column in {
        "conditions": "sigma",
        "conflict": "weight",
        "history": "weight",
        "drift": "weight",
    }.items():
        assert found[name][column].dropna().tolist() == pytest.approx(
            clean[name][column].dropna().tolist(), abs=0.1
        )
    assert not found["conditions"]["reversed"].any()
    table = simulate("continuous")
    table.loc[((table["a"] - table["b"]) == 3).idxmax(), "key"] = slip
    assert fuse(table, max_conflict=1).tables["conflict"]["weight"][0] == pytest.approx(9 / 13, abs=0.06)


@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
def test_fitting_lapses_costs_short_experiments_no_sigma():
    for seed in range(12):
        table = simulate("binary", 200, seed, lapse=0.05)
        fitted, plain = (fuse(table, lapse=lapse).tables["conditions"] for lapse in ("fit", 0))
        assert (fitted["sigma_low"] > 0).tolist() == plain["sigma"].notna().tolist()


def test_sigma_does_not_collapse_onto_the_steps_of_a_coarse_scale():
    table = simulate("continuous", sigmas=(0.5, 0.6), task=cues.CueConflict(range(-2, 3)))
    sigmas = fuse(table.round(), continuous=True).tables["conditions"]["sigma"]
    assert sigmas.tolist() == pytest.approx(np.hypot([0.5, 0.6, 0.38], 12**-0.5), rel=0.12)


def test_whole_turns_and_the_origin_of_angles_change_nothing():
    table = simulate("circular", lapse=0.3)
    turns = np.random.default_rng(0).integers(-2, 3, table.shape)
    before, after = (
        fuse(each, "circular", max_conflict=3).tables for each in (table, table + 19 + 40 * turns)
    )
    for name in ("conditions", "conflict", "models"):
        pd.testing.assert_frame_equal(before[name], after[name], rtol=1e-4)
    assert before["conditions"]["n_beyond"].sum() == 0
    assert before["conditions"]["lapse"][0] == pytest.approx(0.3, abs=0.04)


def test_an_earlier_angle_pulls_the_short_way_round():
    table = simulate("circular", 3000, task=cues.CueConflict(np.arange(0, 40, 2), [-3, 3]))
    level = table[["a", "b"]].mean(axis=1)
    key = table["key"].tolist()
    for trial in range(1, len(key)):
        key[trial] += 0.2 * np.sin((key[trial - 1] - level[trial]) * np.pi / 20) * 20 / np.pi
    tables = fuse(table.assign(key=key) % 40, "circular", history=1, drift=True).tables
    assert tables["history"]["weight"][0] == pytest.approx(0.2, abs=0.03)


def test_a_cue_whose_angles_are_guesses_has_no_sigma():
    table = simulate("circular")
    table["key"] = table["key"].mask(table["a"].isna(), np.random.default_rng(0).uniform(0, 40, 2000))
    with pytest.warns(ido.NotMeasurableWarning, match="at chance"):
        assert fuse(table, "circular").tables["conditions"]["sigma"].isna().tolist() == [False, True, False]


def test_ratings_need_no_even_numbers_nor_rising_ones_and_allow_a_prior():
    table = simulate("ordinal", 6000, prior_sigma=4)
    found, turned = (fuse(each, "ordinal").tables for each in (table, table.assign(key=-(table["key"] ** 2))))
    assert found["fusion"]["sigma"].tolist() == pytest.approx([2, 3], rel=0.07)
    assert turned["fusion"]["sigma_high"].tolist() == pytest.approx(found["fusion"]["sigma_high"].tolist())
    assert found["models"]["p"][0] > 0.05


@pytest.mark.parametrize("name", ["ordinal", "continuous", "circular"])
def test_the_command_gives_the_populations_sigmas_and_lapse_rate(name, tmp_path):
    sizes = np.exp(np.linspace(-0.2, 0.2, 6))
    people = [
        simulate(name, 500, seed, size * np.array([2, 3]), lapse=0.08) for seed, size in enumerate(sizes)
    ]
    if name == "ordinal":
        people[0]["key"] *= -1
        people[0]["key"] += 6
    else:
        people = [each.assign(key=each["key"] + 19) for each in people]
    pd.concat(people).assign(subject=np.arange(6).repeat(500)).to_csv("cues.csv", index=False)
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in TYPES[name][1].items()]
    main(["fuse", "cues.csv", "--cues", "a", "b", "--response", "key", *flags, "--out", "out"])
    means = pd.read_csv("out/population.csv").set_index("parameter")["mean"]
    assert means[["sigma_a", "sigma_b", "sigma_ratio"]].tolist() == pytest.approx([2, 3, 1], rel=0.1)
    assert means["lapse"] == pytest.approx(0.08, abs=0.025)
    assert "one fitted rate" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("name", ["ordinal", "continuous", "circular"])
def test_a_rate_can_be_common_and_a_bias_fixed(name):
    table = simulate(name, lapse=0.06).assign(task=[0, 1] * 1000)
    tables = fuse(table, name, by="task", common="lapse", fix={"bias": 0}, history=1).tables
    assert tables["conditions"]["lapse"].tolist() == pytest.approx([0.06] * 6, abs=0.025)
    assert (tables["comparisons"]["status"] == "ok").all()
    assert (tables["history"]["p"] > 0.01).all()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("ordinal", {"response_type": "nominal"}, "no level"),
        ("ordinal", {"response_type": None}, "Say what they are"),
        ("ordinal", {"continuous": True}, "contradicts"),
        ("ordinal", {"lapse": 0.3}, "from 0 to 0.2"),
        ("continuous", {"lapse": 0.6, "continuous": True}, "from 0 to 0.5"),
        ("circular", {"period": None}, "period=360"),
        ("circular", {"model": "causal", "judged": "a"}, "circular|period"),
    ],
)
def test_responses_that_do_not_suit_name_their_cure(name, options, message):
    with pytest.raises(ido.InputError, match=message):
        fuse(simulate(name, 300) * 9, name, **options)
