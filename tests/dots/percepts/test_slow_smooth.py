import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import idealobserver as ido
from idealobserver.dots import DotTrials, NearestNeighbour, RandomDots, SlowSmooth

FIRST = [[0, 0], [1, 0]]
SECOND = [[0.5, 0], [1, 1]]


def frames(n_dots, coherence, seed=0, **options):
    return (
        RandomDots(n_dots, coherence, task="report", **options)
        .sample(1, seed=seed)
        .positions[0, 0]
        .astype(float)
    )


def parameters(model):
    return model.sigma, model.stiffness, model.temperature, model.outlier_cost


def errors_deg(first, second):
    return np.abs((first - second + 180) % 360 - 180)


@pytest.mark.parametrize("accelerate", [True, False])
def test_two_dots_match_the_reference(accelerate):
    one = SlowSmooth(1, 1, 1, 1, max_iterations=1, accelerate=accelerate).flow(FIRST, SECOND)
    whole = SlowSmooth(1, 1, 1, 1, accelerate=accelerate).flow(FIRST, SECOND)
    np.testing.assert_allclose(one.velocity, [[0.159795, 0.107921], [-0.044367, 0.148113]], atol=1e-6)
    np.testing.assert_allclose(whole.velocity, [[0.188795, 0.151888], [-0.021112, 0.195647]], atol=1e-6)
    np.testing.assert_allclose(whole.free_energy[[0, -1]], [-0.663558, -0.810126], atol=1e-6)
    assert whole.converged
    assert not one.converged


MODELS = st.builds(
    lambda sigma, stiffness, temperature, ratio: SlowSmooth(
        sigma, stiffness, temperature, ratio * temperature
    ),
    st.sampled_from([0.3, 1, 2.5, 5, 20]),
    st.sampled_from([0.5, 10, 100]),
    st.sampled_from([0.005, 0.045, 0.3, 2]),
    st.sampled_from([0, 1, 3, 12, 1e4]),
)


@settings(max_examples=60)
@given(
    MODELS,
    st.sampled_from([1, 7, 50, 130]),
    st.sampled_from([0, 0.5]),
    st.sampled_from([4, 10, 30]),
    st.integers(0, 99),
)
def test_everything_matches_plain_dense_em(dense_em, model, n_dots, coherence, size, seed):
    x, y = frames(n_dots, coherence, seed, size=size) + np.array([300, -70])
    y = y[: n_dots - n_dots // 5]
    flow = model.flow(x, y)
    v, beta, matches, energies = dense_em(x, y, *parameters(model))
    np.testing.assert_allclose(flow.velocity, v, atol=1e-3)
    np.testing.assert_allclose(np.column_stack([flow.outlier, flow.correspondences()]), matches, atol=5e-3)
    assert flow.free_energy[-1] == pytest.approx(energies[-1], abs=1e-3, rel=1e-4)
    assert flow.converged
    points = x[:3] + 0.4
    kernel = np.exp(-((points[:, None] - x) ** 2).sum(axis=-1) / (2 * model.sigma**2))
    np.testing.assert_allclose(flow.at(points), kernel @ beta, atol=2e-3)


@pytest.mark.parametrize(("n_dots", "n_trials"), [(50, 40), (300, 2)])
def test_the_direction_of_pure_noise_matches_dense_em(dense_em, n_dots, n_trials):
    model = SlowSmooth.preset("human")
    for seed in range(n_trials):
        x, y = frames(n_dots, 0, seed)
        across, up = dense_em(x, y, *parameters(model))[0].mean(axis=0)
        assert errors_deg(model.flow(x, y).direction_deg, np.degrees(np.arctan2(up, across))) < 1


@given(MODELS, st.sampled_from([7, 50, 200]), st.integers(0, 99))
def test_plain_steps_never_raise_the_free_energy(model, n_dots, seed):
    energies = (
        SlowSmooth(*parameters(model), accelerate=False, max_iterations=60)
        .flow(*frames(n_dots, 0.3, seed))
        .free_energy
    )
    assert np.diff(energies).max() <= 1e-11 * max(np.abs(energies).max(), 1)


def test_annealing_follows_its_schedule(dense_em):
    x, y = frames(60, 0.5, displacement=0.9)
    schedule = np.repeat([0.36, 0.18, 0.09], 10)
    annealed = SlowSmooth(annealing=8, accelerate=False).flow(x, y)
    np.testing.assert_allclose(
        annealed.velocity, dense_em(x, y, *parameters(SlowSmooth()), schedule=schedule)[0], atol=1e-4
    )
    assert annealed.free_energy[0] < SlowSmooth().flow(x, y).free_energy[0] - 1


def test_batches_padding_workers_and_units_change_nothing():
    x, y = RandomDots(60, 0.4, task="report").sample(700).positions[:, 0].swapaxes(0, 1).astype(float)
    x[0, :20], y[0, 50:], x[1] = np.nan, np.nan, np.nan
    batch = SlowSmooth().velocity(x.reshape(7, 100, 60, 2), y.reshape(7, 100, 60, 2), jobs=2).reshape(x.shape)
    np.testing.assert_array_equal(batch, SlowSmooth().velocity(x, y))
    np.testing.assert_array_equal(batch[0, 20:], SlowSmooth().velocity(x[0, 20:], y[0, :50]))
    assert np.isnan(batch[0, :20]).all()
    assert np.isnan(batch[1]).all()
    for unit in (0.01, 40):
        np.testing.assert_allclose(
            SlowSmooth.preset("tracking", size=10 * unit).velocity(x[:30] * unit, y[:30] * unit) / unit,
            batch[:30],
            atol=1e-3,
        )


@pytest.mark.parametrize(
    "flow", [[[0, 0.06], [-0.06, 0]], [[0.06, 0], [0, 0.06]]], ids=["rotation", "expansion"]
)
def test_a_narrower_kernel_recovers_rotation_and_expansion(flow):
    x, y = np.random.default_rng(0).uniform(-5, 5, (2, 300, 2))
    y[:210] = (x + x @ flow)[:210]
    found = SlowSmooth(sigma=2.5, stiffness=1).velocity(x, y)
    np.testing.assert_allclose(np.linalg.lstsq(x, found)[0], flow, atol=0.01)


def test_the_default_finds_the_direction_and_more_frames_help():
    def median_error(**options):
        trials = ido.simulate(RandomDots(50, task="report", **options), SlowSmooth(), n_trials=400)
        return np.median(errors_deg(trials.response, trials.state))

    assert median_error(coherence=0.4) < 5
    assert median_error(coherence=0.2, n_frames=18, interleave=3) < 0.6 * median_error(coherence=0.2)


@pytest.mark.parametrize("n_dots", [50, 200])
def test_the_human_preset_has_a_persons_threshold(n_dots):
    found = ido.dots.threshold(RandomDots(n_dots), SlowSmooth.preset("human"), n_trials=2000)
    assert 0.3 < found.tables["thresholds"]["threshold"].item() < 0.5


@pytest.mark.parametrize("observer", [SlowSmooth(), NearestNeighbour()])
@pytest.mark.parametrize(
    "options",
    [{}, {"task": "yes-no"}, {"task": "direction"}, {"task": "direction", "direction_deg": [0, 120, 240]}],
)
def test_every_task_is_answered_in_its_own_coding(observer, options):
    trials = ido.simulate(RandomDots(50, 0.9, displacement=0.35, **options), observer, n_trials=200)
    assert np.mean(trials.response == trials.state) > 0.8


def test_late_noise_lowers_accuracy():
    trials = ido.simulate(RandomDots(50, 0.9), SlowSmooth(decision_noise=0.4), n_trials=1000)
    assert 0.65 < np.mean(trials.response == trials.state) < 0.8


def test_bad_input_names_its_cure():
    for arguments, words in (
        ((np.zeros((4, 3)), SECOND), "shape"),
        ((np.zeros((2, 4, 2)), np.zeros((3, 4, 2))), "as many"),
        (([[np.inf, 0]], SECOND), "NaN"),
    ):
        with pytest.raises(ido.InputError, match=words):
            SlowSmooth().velocity(*arguments)
    with pytest.raises(ido.InputError, match="positive"):
        SlowSmooth(temperature=0)
    with pytest.raises(ido.InputError, match="hold no dots"):
        SlowSmooth().respond(ido.Trials([[1.0]]))
    assert SlowSmooth().respond(DotTrials([[[[0, 0]], [[0, 0.2]]]])) == pytest.approx([90])
