import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.core.options import command_line


def run(command):
    main(command.split())


def test_rendered_dots_become_a_table_for_credit():
    run(
        "dots make --task direction --coherence 0.8 --displacement 0.2 --n-frames 12 "
        "--pixels-per-degree 6 --n-trials 20 --out dots"
    )
    flags = "--opponent 0 --spatial-frequencies 8 --temporal-frequencies 10 --n-taps 6 --frames-per-bin 4"
    main(["energy", "features", "dots", *flags.split(), "--out", "out"])
    table = pd.read_csv("out/opponent.csv")
    assert ((table.filter(like="opponent_").sum(axis=1) > 0) == table["state"]).all()
    assert "opponent_3" in table


@pytest.mark.parametrize("interleave", [1, 3])
def test_the_default_opponent_table_of_dots_gives_a_kernel(interleave):
    dots = ido.dots.RandomDots(
        30,
        0.0,
        task="direction",
        size=4,
        displacement=0.25,
        n_frames=24,
        noise="walk",
        interleave=interleave,
        dot_size=0.25,
    )
    made = ido.dots.make(dots, n_trials=400, pixels_per_degree=8)
    made.save("dots")
    early = made.arrays["positions"][:, 0, :12, :, 0]
    choice = ((early[:, interleave:] - early[:, :-interleave] + 2) % 4 - 2).sum(axis=(1, 2)) > 0
    energy = ido.energy.feature_table("dots", opponent_deg=0).tables["opponent"].filter(like="opponent_")
    kernel = ido.credit(ido.Trials(energy, response=choice), lapse=0, n_permutations=0, n_resamples=0)
    found = (kernel.tables["weights"]["p_corrected"] < 0.01) & (kernel.tables["weights"]["weight"] > 0)
    assert found.tolist() == [True] * (3 // interleave) + [False] * (3 // interleave)


def test_bins_without_a_direction_are_refused_in_the_users_own_terms():
    movie = np.zeros((8, 16, 16))
    with pytest.raises(ido.InputError, match="`opponent_deg`"):
        ido.energy.feature_table(movie, fps=60, frames_per_bin=2)
    with command_line({"opponent_deg": "--opponent"}), pytest.raises(ido.InputError, match="`--opponent`"):
        ido.energy.feature_table(movie, fps=60, frames_per_bin=2)
