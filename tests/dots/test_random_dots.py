import pickle
from dataclasses import asdict

import numpy as np

from idealobserver.dots import BayesObserver, DotTrials, RandomDots
from idealobserver.dots.stimulus.display import Display
from idealobserver.dots.stimulus.sampling import sample


def test_trials_carry_their_ensemble_and_its_ideal_observer():
    dots = RandomDots(20, 0.3)
    trials = dots.sample(4)
    assert trials.stimulus is dots
    assert trials.ideal == dots.ideal == BayesObserver()
    assert DotTrials(trials.positions, stimulus=dots).ideal == BayesObserver()
    assert RandomDots(noise="walk").sample(1).ideal is None


def test_a_copy_is_still_an_ensemble():
    dots = RandomDots(20, [0.1, 0.3], speed=6)
    assert pickle.loads(pickle.dumps(dots)) == RandomDots(**asdict(dots)) == dots
    assert dots.at(0.2).sample(1).ideal == BayesObserver()


def test_the_plain_description_is_enough_for_trials_and_observers():
    dots = RandomDots(20, 0.1, positions=400)
    display = Display(**asdict(dots))
    trials = sample(display, 5, seed=3)
    np.testing.assert_array_equal(trials.positions, dots.sample(5, seed=3).positions)
    assert BayesObserver().accuracy(display) == BayesObserver().accuracy(dots)
    assert trials.ideal is None
