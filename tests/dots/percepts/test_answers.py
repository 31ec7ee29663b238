import numpy as np
import pytest

import idealobserver as ido
from idealobserver.dots import RandomDots
from idealobserver.dots.percepts.answers import coded_trials


def answered(responses, **options):
    return RandomDots(5, **options).sample(len(responses)).with_response(responses)


@pytest.mark.parametrize(
    ("directions", "responses", "states"),
    [
        (0, ["left", "right", "left"], [0, 1, 0]),
        (0, [0, 180, -180], [1, 0, 0]),
        (0, [0, 1, 1], [0, 1, 1]),
        (0, [0, 0, 0], [0, 0, 0]),
        ([0, 120, 240], [240, 0, -240], [2, 0, 1]),
        ([0, 120, 240], ["2", "0", "1.0"], [2, 0, 1]),
    ],
)
def test_choices_may_be_labels_angles_or_indices(directions, responses, states):
    trials = answered(responses, task="direction", direction_deg=directions)
    assert coded_trials(trials).response.tolist() == states
    assert trials.response.tolist() == responses


def test_a_choice_that_names_no_direction_is_refused():
    with pytest.raises(ido.InputError, match="one of the directions"):
        coded_trials(answered([0, 90, 120], task="direction", direction_deg=[0, 120, 240]))


@pytest.mark.parametrize("code", [999, -1])
def test_a_code_for_a_missing_report_is_refused(code):
    with pytest.raises(ido.InputError, match=f"A report is {code}°"):
        coded_trials(answered([*np.linspace(0, 350, 20), code], task="report"))
