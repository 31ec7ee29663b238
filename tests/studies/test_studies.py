import ast
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats
from scipy.spatial.transform import Rotation

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.cli.reproduce import reproduce as reproduce_verb
from idealobserver.studies.reproduction import _BY_NAME
from idealobserver.studies.scenes import image_flow

HELD = "held"
FAILED = "did not hold"
FITTED = "fitted, not tested"
RECOVERED = "not tested, but recovered in simulation"


@pytest.mark.parametrize(
    ("name", "verdicts"),
    [
        ("reliability", [HELD]),
        ("decisions", [HELD, FAILED]),
        ("discriminant", [HELD]),
        ("decoding", [RECOVERED]),
        ("tasks", [RECOVERED]),
        ("transfer", [RECOVERED]),
        ("stimuli", [FITTED, FAILED]),
        ("bands", [RECOVERED]),
        ("pooling", [RECOVERED]),
        ("skew", [RECOVERED]),
        ("ideal", [HELD, HELD, HELD]),
        ("efficiency", [FAILED]),
        ("flow", [RECOVERED]),
        ("em", [HELD, FITTED]),
        ("trials", [FITTED]),
        ("agreement", [RECOVERED]),
    ],
)
def test_each_experiment_states_its_claims_and_is_drawn_from_its_saved_form(name, verdicts):
    ido.reproduce(name).save("out")
    loaded = ido.load("out")
    claims = loaded.tables["claims"]
    assert claims["verdict"].tolist() == verdicts
    assert claims["held"].tolist() == [verdict != FAILED for verdict in verdicts]
    n_tested = verdicts.count(HELD) + verdicts.count(FAILED)
    assert claims["tested"].sum() == n_tested
    assert (f"{verdicts.count(HELD)} of {n_tested} tested" in loaded.summary) == (n_tested > 0)
    assert set(claims["model"].dropna()) == ({"tracking"} if name in ("em", "trials", "agreement") else set())
    page = ido.save_report(loaded, "out").read_text("utf-8")
    assert Path(f"out/{name}.svg").exists()
    assert page.count("<dt>Data</dt>") == len(verdicts)


def test_the_manual_and_the_help_name_every_experiment():
    manual = (Path(__file__).parents[2] / "docs/reproduce.md").read_text("utf-8")
    for name in _BY_NAME:
        assert f"`{name}`" in manual and name in reproduce_verb.__doc__, name


def test_a_decision_keeps_the_information_of_a_binary_channel():
    table = ido.reproduce("decisions").tables["decisions"].pivot(index="x", columns="series", values="y")
    errors = stats.norm.cdf(-table.index / 2)
    np.testing.assert_allclose(
        table["ideal decision"], np.log(2) - stats.bernoulli.entropy(errors), atol=1e-6
    )
    assert (table["ideal decision"] / table["cue"]).iloc[0] == pytest.approx(2 / np.pi, abs=0.005)


def poisson_accuracy(coherence, n_steps_tried, rng):
    """Two intervals of 100 dots in 10,000 cells, where each step tried has about one chance match."""
    n_trials = 20_000
    counts = rng.poisson(1, (2, n_trials, n_steps_tried))
    n_signal = (100 * coherence + rng.random(n_trials)).astype(int)
    counts[0, :, 0] = n_signal + rng.poisson((100 - n_signal) ** 2 / (10_000 - n_signal))
    # Λ = (Q)ₛ(ψ)ₛ/((N)ₛ)², summed over s, for each count ψ.
    s = np.arange(1, 20)
    ratios = special.perm(np.arange(30)[:, None], s) @ (special.perm(10_000, s) / special.perm(100, s) ** 2)
    signal, noise = ratios[np.sort(counts)].sum(axis=-1)
    return np.mean((np.sign(signal - noise) + 1) / 2)


def test_thresholds_without_knowledge_agree_with_independent_counts():
    found = ido.reproduce("knowledge")
    knowing, no_coherence, no_direction, no_length, imprecise = found.tables["knowledge"]["threshold"]
    assert (knowing, no_coherence) == pytest.approx((0.009625, 0.009625), abs=1e-6)
    rng = np.random.default_rng(0)
    assert poisson_accuracy(no_direction, 4, rng) == pytest.approx(0.75, abs=0.02)
    assert poisson_accuracy(no_length, 40, rng) == pytest.approx(0.75, abs=0.02)
    # d′ = C√(A/a − 1), and a window of five cells' radius holds 81.
    assert imprecise == pytest.approx(0.954 / np.sqrt(10_000 / 81 - 1), rel=0.1)
    assert found.tables["claims"]["verdict"].item() == FAILED
    assert found.plot("knowledge").axes[0].has_data()


def test_flow_is_the_change_in_the_image_of_still_points():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-0.5, 0.5, (2, 20))
    depth = rng.uniform(2, 30, 20)
    translation, rotation = rng.normal(0, 1e-6, (2, 3))
    points = np.column_stack([x * depth, y * depth, depth])
    seen = Rotation.from_rotvec(rotation).inv().apply(points - translation)
    moved = seen[:, :2] / seen[:, 2:] - np.column_stack([x, y])
    np.testing.assert_allclose(image_flow(x, y, depth, translation, rotation).T, moved, atol=1e-10)


def test_real_scans_show_the_volume_bootstraps_fault_and_no_exchangeable_patterns(data):
    found = ido.reproduce("bootstrap", haxby=data / "haxby2001")
    np.testing.assert_allclose(
        found.tables["bootstrap"]["balanced_accuracy"], [0.970, 0.771, 0.913, 0.528], atol=0.03
    )
    for claims in (
        found.tables["claims"],
        ido.reproduce("transfer", haxby=data / "haxby2001").tables["claims"],
    ):
        assert not claims["held"].item()
        assert claims["data"].item().startswith("real")


@pytest.mark.parametrize(
    ("words", "cause"),
    [("nothing", "`bands`"), ("decoding --haxby .", "fetch_haxby"), ("lu --haxby .", "no real scans")],
)
def test_a_wrong_name_or_folder_is_named(words, cause, capsys):
    with pytest.raises(SystemExit):
        main(["reproduce", *words.split(), "--out", "out"])
    assert cause in capsys.readouterr().err


def test_the_studies_reach_every_analysis_through_the_public_interface():
    """They may use what `core` keeps for everyone (seeds, workers, wording), and draw with `reporting`."""
    for file in Path(ido.__file__).parent.glob("studies/*.py"):
        nodes = list(ast.walk(ast.parse(file.read_text("utf-8"))))
        modules = [node.module.split(".") for node in nodes if isinstance(node, ast.ImportFrom)]
        packages = {words[1] for words in modules if words[0] == "idealobserver" and len(words) > 1}
        assert packages <= {"studies", "core", "reporting"}, file.name
        for name in (ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)):
            if match := re.fullmatch(r"ido(?:\.(cues|dots|energy|fmri))?\.(\w+)", name):
                package = getattr(ido, match[1]) if match[1] else ido
                assert match[2] in package.__all__, name
