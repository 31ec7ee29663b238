import numpy as np
import pytest

import idealobserver as ido
from idealobserver.cli.main import main


@pytest.fixture
def choices(estimates, shuffled_runs):
    def make(n_classes=2, seed=0, n_runs=8):
        """Both ends of the grid know the stimulus. The observer reads only the first."""
        rng = np.random.default_rng(seed)
        codes, runs = shuffled_runs(rng, n_classes, n_runs, 20)
        patterns = 0.3 * rng.normal(size=(n_classes, 8, 2, 2))
        values = patterns[codes] + rng.normal(size=(len(codes), 8, 2, 2))
        read = -((values[:, None, :2] - patterns[:, :2]) ** 2).sum(axis=(2, 3, 4))
        choice = (read + rng.normal(size=read.shape)).argmax(axis=1)
        return estimates(values, codes, runs, choice=choice, strength=rng.random(len(codes)))

    return make


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_map_is_decodes_correlation_and_finds_what_is_read(choices, sphere_of, n_classes):
    scans = choices(n_classes)
    options = {"response": "choice", "control": "strength", "shrinkage": 0.5, "shrink_to": "total"}
    result = ido.fmri.searchlight(scans, radius=4.3, **options)
    for centre in (0, 7):
        links = ido.fmri.decode(sphere_of(scans, centre, 4.3), permutations=0, **options).tables["behaviour"]
        assert result.arrays["behaviour_correlation"][0, centre] == pytest.approx(links["correlation"].mean())
    p = result.arrays["behaviour_p_corrected"].reshape(2, 2, 8)
    assert p[..., :2].max() <= 0.05 < p[..., 3:].min()
    assert "predicted the response" in result.summary
    page = ido.save_report(result, "out")
    assert ("averaged over the pairs of classes. Its" in page.read_text("utf-8")) == (n_classes > 2)
    assert page.with_name("behaviour.svg").exists()


def test_responses_may_be_an_array_with_other_names(choices):
    scans = choices()
    keys = np.array(["f", "j"])[scans.table["choice"]]
    named = ido.fmri.searchlight(scans, response="choice", permutations=0).arrays
    swapped = ido.fmri.searchlight(scans, response=keys, state_map={0: "j", 1: "f"}, permutations=0).arrays
    assert swapped["behaviour_correlation"] == pytest.approx(-named["behaviour_correlation"])
    assert "behaviour_p_corrected" not in named
    with pytest.raises(ido.InputError, match="state_map"):
        ido.fmri.searchlight(scans, response=keys)
    with pytest.raises(ido.InputError, match="one response per trial"):
        ido.fmri.searchlight(scans, response=keys[1:])


def test_an_observer_without_errors_has_no_link_but_keeps_the_other_maps(choices):
    with pytest.warns(ido.NotMeasurableWarning, match="no errors"):
        result = ido.fmri.searchlight(choices(), response="label")
    assert np.isnan(result.arrays["behaviour_p_corrected"]).all()
    assert result.arrays["p_corrected"].min() <= 0.05
    assert result.tables["maps"]["behaviour_status"][0].startswith("no errors")
    page = ido.save_report(result, "out")
    assert not page.with_name("behaviour_correlation.svg").exists()
    assert "sign flips" not in page.read_text("utf-8")


def test_a_group_uses_the_subjects_who_have_a_link(choices):
    subjects = {seed: choices(seed=seed, n_runs=4) for seed in range(10)}
    subjects[0].table["choice"] = subjects[0].table["label"]
    with pytest.warns(ido.NotMeasurableWarning, match="no errors"):
        result = ido.fmri.searchlight(subjects, radius=4.3, response="choice", permutations=0)
    own = [result.arrays[f"sub-{seed}_behaviour_correlation"] for seed in range(1, 10)]
    assert result.arrays["behaviour_correlation"] == pytest.approx(np.mean(own, axis=0))
    p = result.arrays["behaviour_p_corrected"].reshape(2, 2, 8)
    assert p[..., :2].max() <= 0.05 < p[..., 3:].min()
    assert result.tables["group_maps"]["n_behaviour_subjects"].tolist() == [9]
    assert "sign flips of subjects" in ido.report(result, "report.html").read_text("utf-8")


def test_the_command_reads_the_responses_beside_the_labels(choices):
    scans = choices()
    scans.space.image.to_filename("betas.nii")
    table = scans.table[["label", "run", "strength"]].assign(key=np.array(["f", "j"])[scans.table["choice"]])
    table.to_csv("trials.csv", index=False)
    inputs = "betas.nii --labels trials.csv --design estimates"
    main(f"searchlight {inputs} --response key --control strength --map 0=f 1=j --out out".split())
    expected = ido.fmri.searchlight(scans, response="choice", control="strength").arrays
    assert ido.load("out").arrays["behaviour_correlation"] == pytest.approx(expected["behaviour_correlation"])


def test_one_array_of_responses_does_not_serve_several_subjects(choices):
    subjects = {seed: choices(seed=seed) for seed in range(2)}
    with pytest.raises(ido.InputError, match="for several subjects"):
        ido.fmri.searchlight(subjects, response=subjects[0].table["choice"].to_numpy())


def test_the_words_say_who_has_a_link_and_what_limits_its_p(choices):
    subjects = {seed: choices(seed=seed) for seed in range(3)}
    subjects[0].table["choice"] = subjects[0].table["label"]
    with pytest.warns(ido.IdealObserverWarning) as caught:
        result = ido.fmri.searchlight(subjects, response="choice", permutations=0)
    assert any("With 2 subjects the group's `behaviour_p" in str(each.message) for each in caught)
    assert "in the 2 subjects with such a map" in result.summary
    with pytest.warns(ido.IdealObserverWarning, match="link to behaviour has only 4 stretches or runs"):
        ido.fmri.searchlight(choices(3, n_runs=4), response="choice", permutations=39)
