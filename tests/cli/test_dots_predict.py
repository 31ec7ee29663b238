"""Which model ``dots predict`` runs."""

import numpy as np
import pandas as pd

import idealobserver as ido
from idealobserver.cli.main import main


def test_the_default_model_is_scaled_to_a_large_display_as_in_python(tmp_path):
    stimuli = ido.dots.RandomDots(n_dots=20, size=40, displacement=4, coherence=0.8, task="report")
    file = tmp_path / "positions.npy"
    np.save(file, stimuli.sample(6).positions)
    expected = ido.dots.predict(ido.dots.read_dots(file))

    main(["dots", "predict", str(file), "--out", str(tmp_path / "default")])
    found = ido.load(tmp_path / "default")
    columns = ["predicted_direction_deg", "predicted_speed"]
    pd.testing.assert_frame_equal(
        found.tables["predictions"][columns], expected.tables["predictions"][columns]
    )
    assert "The preset is scaled to the span of the dots" in found.summary

    main(["dots", "predict", str(file), "--preset", "general", "--out", str(tmp_path / "named")])
    assert (
        ido.load(tmp_path / "named").settings["model"]["sigma"] == ido.dots.SlowSmooth.preset("general").sigma
    )
