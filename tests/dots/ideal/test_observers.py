from collections import Counter
from itertools import combinations, permutations, product
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import idealobserver as ido
from idealobserver.dots import BayesObserver, DotTrials, MatchCounter, RandomDots
from idealobserver.dots.ideal.knowledge import Knowledge
from idealobserver.dots.ideal.matches import Matches


def tiny(n_signal=1, **options):
    return RandomDots(3, np.divide(n_signal, 3), **{"positions": 9, "task": "yes-no", "size": 3, **options})


def every_movie(dots):
    """All sequences of frames of a lattice of unit cells, as sets of cells and as trials."""
    columns, rows = dots.field.cells
    frames = [frozenset(cells) for cells in combinations(product(range(columns), range(rows)), dots.n_dots)]
    movies = list(product(frames, repeat=dots.n_frames))
    positions = np.array([[sorted(frame) for frame in movie] for movie in movies]) - [
        (columns - 1) / 2,
        (rows - 1) / 2,
    ]
    return movies, DotTrials(positions, stimulus=dots)


def enumerated_ratio(movie, dots, n_signal, step):
    """Λ from the generative story: every choice of signal dots, and the chance of the other dots' cells."""
    columns, rows = dots.field.cells
    n_cells = dots.positions
    n_dots = dots.n_dots

    def moved(cells):
        targets = {(x + step[0], y + step[1]) for x, y in cells}
        if dots.edges == "wrap":
            return {(x % columns, y % rows) for x, y in targets}
        return {(x, y) for x, y in targets if 0 <= x < columns and 0 <= y < rows}

    def ratio(frames):
        total = 0
        for chosen in combinations(frames[0], n_signal):
            own = 1 / comb(n_dots, n_signal)
            for frame in frames[1:]:
                chosen = moved(chosen)
                own *= (
                    (chosen <= frame)
                    * comb(n_cells, n_dots)
                    / comb(n_cells - len(chosen), n_dots - len(chosen))
                )
            total += own
        return total

    if dots.signal == "same":
        return ratio(movie)
    return np.prod([ratio(movie[frame : frame + 2]) for frame in range(len(movie) - 1)])


def test_the_counts_of_the_smallest_lattice_match_the_reference():
    matches = Matches(tiny(), Knowledge())
    counts = np.arange(4)
    assert matches.step(0).at(counts) == pytest.approx([5 / 21, 15 / 28, 3 / 14, 1 / 84])
    assert matches.step(1).at(counts) == pytest.approx([0, 15 / 28, 3 / 7, 1 / 28])
    ratios = np.exp(matches.log_ratio(2, counts, np.full(4, 3)))
    assert ratios == pytest.approx([0, 0, 4, 12])
    assert ratios @ stats.binom.pmf(counts, 3, 1 / 3) == pytest.approx(4 / 3)
    assert MatchCounter().d_prime(tiny()) == pytest.approx(0.5**0.5)


@pytest.mark.parametrize("observer", [BayesObserver(), MatchCounter()])
@pytest.mark.parametrize(
    ("task", "accuracy"), [("yes-no", 13 / 21), ("2afc", 1609 / 2352), ("direction", 1093 / 1568)]
)
def test_exact_accuracies_match_the_reference(observer, task, accuracy):
    assert observer.accuracy(tiny(task=task)) == pytest.approx(accuracy, abs=1e-12)


def test_unknown_displacement_and_coherence_match_the_reference():
    dots = tiny([1, 2], direction_deg=[0, 90, 180, 270])
    trials = every_movie(dots)[1]
    ratios = np.exp(BayesObserver().log_ratios(trials)).mean(axis=-1)
    assert np.maximum(ratios, 1).mean() / 2 == pytest.approx(5707 / 9408, abs=1e-12)
    says_yes = MatchCounter().respond(trials)
    assert np.where(says_yes, ratios[:, 0], 1).mean() / 2 < 5707 / 9408


@pytest.mark.parametrize(
    ("options", "n_signal"),
    [
        ({}, 1),
        ({}, 2),
        ({"edges": "replace"}, 2),
        ({"n_frames": 3}, 1),
        ({"n_frames": 3, "signal": "different"}, 1),
        ({"n_frames": 3, "signal": "different", "edges": "replace"}, 1),
    ],
)
def test_the_likelihood_ratio_equals_enumeration_and_averages_one(options, n_signal):
    n_dots = 2 if "n_frames" in options else 3
    dots = RandomDots(n_dots, n_signal / n_dots, positions=6, size=6**0.5, task="yes-no", **options)
    movies, trials = every_movie(dots)
    ratios = np.exp(BayesObserver().log_ratios(trials)).ravel()
    assert ratios == pytest.approx([enumerated_ratio(movie, dots, n_signal, (1, 0)) for movie in movies])
    assert ratios.mean() == pytest.approx(1)
    if (exact := BayesObserver().accuracy(dots)) is not None:
        assert exact == pytest.approx(np.maximum(ratios, 1).mean() / 2)


@pytest.mark.parametrize(
    ("positions", "n_dots", "step"), [(8, 3, 1), (12, 2, 1), (12, 2, 2), (10, 3, 2), (6, 5, 1)]
)
def test_left_or_right_equals_enumeration(positions, n_dots, step):
    dots = RandomDots(
        n_dots, 0.45, positions=positions, size=positions**0.5, displacement=step, task="direction"
    )
    ratios = np.exp(BayesObserver().log_ratios(every_movie(dots)[1]))[:, 0]
    assert BayesObserver().accuracy(dots) == pytest.approx(ratios.max(axis=1).mean() / 2, abs=1e-12)


@pytest.mark.parametrize("options", [{}, {"edges": "replace"}])
def test_the_generator_draws_what_the_likelihood_ratio_assumes(options):
    dots = RandomDots(2, 0.7, positions=6, size=6**0.5, task="direction", direction_deg=[0, 90], **options)
    movies, trials = every_movie(dots)
    drawn = dots.sample(60_000)
    cells = np.rint(drawn.positions[drawn.state == 0, 0] + [1, 0.5]).astype(int).tolist()
    seen = Counter(tuple(frozenset(map(tuple, frame)) for frame in movie) for movie in cells)
    expected = np.exp(BayesObserver().log_ratios(trials))[:, 0, 0] * len(cells) / len(movies)
    observed = np.array([seen[movie] for movie in movies])
    assert stats.chisquare(observed[expected > 0], expected[expected > 0]).pvalue > 0.001


@given(st.sampled_from([50, 10_000, 10**6]), st.integers(1, 50), st.integers(0, 3), st.integers(1, 3))
def test_the_ratio_averages_one_over_the_exact_null(positions, n_dots, n_signal, n_steps):
    matches = Matches(RandomDots(n_dots, positions=positions), Knowledge())
    n_signal = min(n_signal, n_dots)
    counts = np.arange(n_dots + 1)
    chances = np.eye(n_dots + 1)[-1]
    for _ in range(n_steps):
        chances = stats.hypergeom.pmf(counts[:, None], positions, counts, n_dots) @ chances
    assert chances @ np.exp(matches.track_log_ratio(n_signal, counts, n_steps)) == pytest.approx(1)


def test_jittered_dots_are_summed_over_every_pairing():
    dots = RandomDots(4, 0.5, size=2, jitter=0.15, task="yes-no")
    trials = dots.sample(5)
    for (first, second), found in zip(
        trials.positions[:, 0], BayesObserver().log_ratios(trials).ravel(), strict=True
    ):
        weights = 4 * stats.norm.pdf((second - first[:, None] - [0.5, 0] + 1) % 2 - 1, scale=0.15).prod(
            axis=-1
        )
        pairings = [
            weights[own, other].prod()
            for own in combinations(range(4), 2)
            for other in permutations(range(4), 2)
        ]
        assert found == pytest.approx(np.log(np.mean(pairings)), abs=1e-4)


@pytest.mark.parametrize("observer", [BayesObserver(), MatchCounter(), BayesObserver(coherences=[0.02, 0.3])])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"task": "yes-no"},
        {"task": "direction"},
        {"task": "yes-no", "aperture": "round"},
        {"n_frames": 4, "coherence": 0.02},
        {"n_frames": 6, "interleave": 2, "task": "yes-no", "signal": "different"},
        {"n_frames": 6, "interleave": 2, "coherence": [0.01, 0.04]},
        {"positions": None, "coherence": 0.01},
    ],
)
def test_simulation_agrees_with_the_exact_accuracy(observer, options):
    dots = RandomDots(**{"n_dots": 45, "coherence": 0.05, "positions": 400, **options})
    trials = ido.simulate(dots, observer, n_trials=20_000)
    accuracy = np.mean(trials.response == trials.state)
    exact = observer.accuracy(dots)
    if exact is None:  # then it must at least match the counter, if it knows the stimulus
        assert accuracy > MatchCounter().accuracy(dots) - (0.1 if observer.coherences else 0.012)
    else:
        assert accuracy == pytest.approx(exact, abs=0.012)


@pytest.mark.parametrize("positions", [None, 10_000])
def test_a_tolerance_gives_the_sensitivity_of_its_window(positions):
    dots = RandomDots(200, 0.1, task="yes-no", positions=positions)
    observer = MatchCounter(tolerance=0.3)
    trials = dots.sample(8000)
    counts = observer.counts(trials).ravel()
    errors = (trials.positions[0, 0, 1][:, None] - trials.positions[0, 0, 0] - [0.5, 0] + 5) % 10 - 5
    assert counts[0] == (np.linalg.norm(errors, axis=-1) <= 0.30001).sum()
    null = counts[trials.state == 0]
    signal = counts[trials.state == 1]
    assert (signal.mean() - null.mean()) / null.std() == pytest.approx(observer.d_prime(dots), rel=0.06)
    for each in (observer, BayesObserver(tolerance=0.3)):
        assert np.mean(each.respond(trials) == trials.state) == pytest.approx(
            stats.norm.cdf(observer.d_prime(dots) / 2), abs=0.015
        )


@pytest.mark.parametrize(
    "options", [{"noise": "walk"}, {"lifetime": 3}, {"jitter": 0.1}, {"n_frames": 4, "edges": "replace"}]
)
def test_an_observer_refuses_or_owns_up_where_it_is_not_ideal(options):
    dots = RandomDots(50, 0.4, **options)
    with pytest.raises(ido.InputError, match="not ideal"):
        ido.simulate(dots, BayesObserver(), n_trials=1)
    trials = ido.simulate(dots, BayesObserver(tolerance=0.2), n_trials=300)
    assert dots.ideal is None
    assert MatchCounter().why_not_ideal(dots)
    assert np.mean(trials.response == trials.state) > 0.95


@pytest.mark.parametrize("observer", [MatchCounter(tolerance=0.15), BayesObserver(tolerance=0.15)])
def test_a_yes_no_criterion_suits_noise_that_is_not_modelled(observer):
    trials = ido.simulate(RandomDots(100, 0.1, task="yes-no", noise="walk"), observer, n_trials=2000)
    assert np.mean(trials.response == trials.state) > 0.83


def test_rounded_positions_need_a_tolerance():
    dots = RandomDots(50, 0.5, task="direction", speed=5)
    trials = dots.sample(50)
    rounded = DotTrials(trials.positions.round(3), stimulus=dots)
    with pytest.raises(ido.InputError, match="rounded"):
        BayesObserver().respond(rounded)
    assert (BayesObserver(tolerance=0.002).respond(rounded) == trials.state).all()
