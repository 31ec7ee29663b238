from dataclasses import replace

import numpy as np
import pytest

import idealobserver as ido
from idealobserver.dots import RandomDots, SlowSmooth

GENERAL = SlowSmooth.preset("general")


def errors_deg(model, trials):
    return np.abs((model.respond(trials) - trials.state + 180) % 360 - 180)


@pytest.mark.parametrize("step", [0.05, 0.3, 0.6, 1.5])
def test_the_general_preset_sees_any_step(step):
    trials = RandomDots(80, 0.5, task="report", displacement=step).sample(60)
    assert np.median(errors_deg(GENERAL, trials)) < 10


def test_from_rest_alone_a_long_step_is_missed():
    trials = RandomDots(80, 0.5, task="report", displacement=1.5).sample(60)
    assert np.median(errors_deg(SlowSmooth(10, 0.2, 0.01, 0.05), trials)) > 45


def test_the_reach_scales_with_the_display():
    trials = RandomDots(80, 0.5, task="report", size=40, displacement=6).sample(30)
    assert np.median(errors_deg(SlowSmooth.preset("general", size=40), trials)) < 2


def test_the_start_with_the_lower_free_energy_is_kept():
    first, second = RandomDots(40, 0.1, task="report").sample(60).positions[:, 0].swapaxes(0, 1)
    both, rest = (model.flow(first, second) for model in (GENERAL, replace(GENERAL, shift_reach=0)))
    kept, from_rest = (flow.free_energy[np.arange(60), flow.n_iterations] for flow in (both, rest))
    shifted = both.start.any(axis=1)
    assert shifted.any()
    assert (kept[shifted] < from_rest[shifted]).all()
    np.testing.assert_array_equal(both.velocity[~shifted], rest.velocity[~shifted])


def test_missing_dots_change_nothing():
    first, second = RandomDots(40, 0.5, task="report", displacement=1.2).sample(1).positions[0, 0]
    gap = np.full((3, 2), np.nan)
    padded = GENERAL.velocity(np.vstack([gap, first]), np.vstack([gap, second]))
    np.testing.assert_allclose(padded[3:], GENERAL.velocity(first, second), atol=1e-9)


def test_the_drawn_iterations_follow_one_start():
    trials = RandomDots(40, 0.6, task="report", displacement=1.5).sample(1)
    speeds = np.linalg.norm(ido.dots.predict(trials, GENERAL).arrays["em_velocity"].mean(axis=1), axis=1)
    np.testing.assert_allclose(speeds, 1.5, atol=0.1)


def test_bad_starts_are_refused():
    with pytest.raises(ido.InputError, match="shift_reach"):
        SlowSmooth(shift_reach=-1)
    with pytest.raises(ido.InputError, match="one velocity"):
        GENERAL.flow([[0, 0]], [[1, 0]], start=[1, 2, 3])


@pytest.mark.parametrize("task", ["2afc", "yes-no"])
@pytest.mark.parametrize("step", [0.05, 1.5])
def test_the_general_preset_detects_any_step(task, step):
    trials = ido.simulate(ido.dots.RandomDots(80, 0.5, task=task, displacement=step), GENERAL, n_trials=40)
    assert np.mean(trials.response == trials.state) >= 0.9
    predictions = ido.dots.predict(trials, n_permutations=19).tables["predictions"]
    assert (predictions["predicted_response"] == trials.response).all()
