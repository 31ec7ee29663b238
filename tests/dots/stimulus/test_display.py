import pytest

import idealobserver as ido
from idealobserver.core.options import command_line
from idealobserver.dots import RandomDots


def test_sizes_can_be_given_in_degrees_and_seconds():
    dots = RandomDots(density=2, size=5, speed=6, duration=0.4, frame_rate=75, interleave=3)
    assert (dots.n_dots, dots.n_frames, dots.displacement) == (50, 30, pytest.approx(0.24))
    assert dots.at(0.1).displacement == dots.displacement


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"coherence": 40}, "not percentages"),
        ({"positions": 50}, "from 1 to 50"),
        ({"positions": 10_000, "direction_deg": 30}, "whole cells"),
        ({"speed": 2, "displacement": 1}, "either"),
        ({"n_frames": 3, "interleave": 3}, "n_frames"),
        ({"n_dots": 10**6, "n_frames": 1000}, "fewer at a time"),
    ],
)
def test_an_impossible_stimulus_is_refused(options, words):
    with pytest.raises(ido.InputError, match=words):
        RandomDots(**options).sample(1)


def test_a_message_names_options_as_its_reader_would_type_them():
    with pytest.raises(ido.InputError, match="`direction_deg` names one direction twice"):
        RandomDots(direction_deg=[0, 360])
    flags = {"direction_deg": "--direction"}
    with command_line(flags), pytest.raises(ido.InputError, match="`--direction` names one direction twice"):
        RandomDots(direction_deg=[0, 360])
    with pytest.raises(ido.InputError, match=r"\(no `positions`\)"):
        RandomDots(positions=10_000, direction_deg=30)
    with command_line(), pytest.raises(ido.InputError, match="`--continuous`, or no `--positions`"):
        RandomDots(positions=10_000, direction_deg=30)
