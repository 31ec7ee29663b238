"""Coverage and false positives of thresholds, in percent, on simulated observers.

Run it as ``python benchmarks/threshold_calibration.py [N_SIMULATIONS [STUDY...]]``.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import special
from simulations import report, wander

import idealobserver as ido
from idealobserver.behaviour.thresholds.tracks import Course
from idealobserver.behaviour.thresholds.turns import by_rank, turn_of


def covered(row, truths):
    """Whether each interval holds its truth, among the fits that gave a threshold."""
    if np.isnan(row["threshold"]):
        return {"measurable": False}
    names = {
        name: ("low", "high") if name == "threshold" else (f"{name}_low", f"{name}_high") for name in truths
    }
    found = {name: row[names[name][0]] <= truth <= row[names[name][1]] for name, truth in truths.items()}
    return {"measurable": True, **found, "misfit": row["goodness_p"] <= 0.05}


def forced_choice(rng, n_trials, chance=0.5, n_levels=None, most_lapse=0.05, scatter=0.0, n_groups=1):
    slope, lapse, scale = rng.uniform(1.5, 4), rng.uniform(0, most_lapse), np.exp(rng.uniform(-0.3, 0.3))
    n_levels = n_levels or int(rng.choice([5, 8, 10]))
    levels = np.tile(np.geomspace(0.3, 2.5, n_levels), n_groups * (5 if scatter else 1))
    size = n_groups * n_trials // len(levels)
    chances = chance + (1 - chance - lapse) * -np.expm1(-((levels / scale) ** slope))
    if scatter:
        chances = rng.beta(chances / scatter, (1 - chances + 1e-9) / scatter)
    table = pd.DataFrame({"level": levels, "k": rng.binomial(size, chances), "n": size})
    table["group"] = np.arange(len(levels)) * n_groups // len(levels)
    trials = ido.read_levels(table, level="level", correct="k", n_trials="n")
    tables = ido.threshold(trials, chance=chance, by="group" if n_groups > 1 else None).tables
    if n_groups > 1:
        return {"a difference is significant": (tables["differences"]["p_corrected"] <= 0.05).any()}
    truth = scale * (-np.log1p(-(0.75 - chance) / (1 - chance - lapse))) ** (1 / slope)
    return covered(tables["thresholds"].iloc[0], {"threshold": truth, "slope": slope, "lapse": lapse})


def yes_no(rng, n_trials):
    centre, slope, lapse = rng.uniform(-1, 1), rng.uniform(0.6, 1.4), rng.uniform(0, 0.06)
    levels = np.resize(np.linspace(-3.5, 3.5, 10), n_trials)
    said = rng.random(n_trials) < lapse / 2 + (1 - lapse) * special.ndtr(slope * (levels - centre))
    row = ido.threshold(ido.Trials(levels, response=said)).tables["thresholds"].iloc[0]
    return covered(row, {"threshold": centre, "slope": slope, "lapse": lapse})


def accuracy(log_level, slope):
    """A Weibull curve with 2% lapses that passes 75% at a level of 1."""
    return 0.5 + 0.48 * (1 - (1 - 0.25 / 0.48) ** np.exp(np.minimum(slope * log_level, 5)))


LEVELS = np.linspace(-3, 3, 9)
# The probability of a success at a level, in a state z of unit variance.
WANDERING = {
    "criterion": lambda level, z: 0.01 + 0.98 * special.ndtr(level + 0.5 * z),
    "slope": lambda level, z: 0.01 + 0.98 * special.ndtr(level * np.exp(0.5 * z)),
    "sensitivity": lambda level, z: accuracy(level / 3 + 0.3 * z, 3),
}


def fitted(kind, levels, success, **options):
    """The tables for an observer of that kind, whose task is a forced choice only for `sensitivity`."""
    forced = kind == "sensitivity"
    table = pd.DataFrame({"level": np.exp(levels / 3) if forced else levels, "y": success})
    table = table.assign(**options.pop("columns", {}))
    outcome = {"correct" if forced else "response": "y"}
    return ido.threshold(table, level="level", **outcome, **options).tables


@cache
def long_run(kind):
    """The threshold and the slope that endless trials would give."""
    states = special.ndtri((np.arange(1000) + 0.5) / 1000)
    successes = np.round(100_000 * WANDERING[kind](LEVELS[:, None], states).mean(axis=1))
    row = fitted(kind, LEVELS, successes, columns={"n": 100_000}, n_trials="n")["thresholds"].iloc[0]
    return {"threshold": row["threshold"], "slope": row["slope"]}


def wandering(rng, kind):
    levels = rng.choice(LEVELS, 2000)
    success = rng.random(2000) < WANDERING[kind](levels, wander(rng, 2000))
    return covered(fitted(kind, levels, success)["thresholds"].iloc[0], long_run(kind))


def repeating(rng, history=0, weight=0.6):
    levels = rng.choice(LEVELS, 2000)
    said = levels + rng.normal(size=2000)
    for trial in range(2000):
        said[trial] = np.sign(said[trial] + (weight * said[trial - 1] if trial else 0))
    tables = fitted("criterion", levels, said, history=history)
    row = tables["thresholds"].iloc[0]
    if not history:
        return covered(row, {"threshold": 0})
    past = tables["history"].iloc[0]
    return covered(row, {"threshold": 0, "slope": 1}) | {"history": past["low"] <= weight <= past["high"]}


def two_conditions(rng, kind, blocked, common=None, steady=False):
    """Two equal conditions of one observer."""
    levels = rng.choice(LEVELS, 2000)
    condition = np.arange(2000) // 1000 if blocked else rng.integers(2, size=2000)
    states = rng.normal(size=2000) if steady else wander(rng, 2000)
    success = rng.random(2000) < WANDERING[kind](levels, states)
    tables = fitted(kind, levels, success, columns={"task": condition}, by="task", common=common)
    difference = tables["differences"].iloc[0]
    found = {"difference": difference["difference_low"] <= 0 <= difference["difference_high"]}
    if common:
        found |= covered(tables["thresholds"].iloc[0], long_run(kind))
        found["rejected"] = tables["comparisons"]["p"].item() <= 0.05
    return found


def up_down(rng, n_trials, curve, n_down):
    """Steps of 0.2 in the log level, from 0.6 to 1.2 above the threshold."""
    level, streak = rng.uniform(0.6, 1.2), 0
    for _ in range(n_trials):
        success = rng.random() < curve(level)
        yield level, success
        streak = streak + 1 if success else 0
        if streak in (0, n_down):
            level = round(level + (-0.2 if success else 0.2), 9)
            streak = 0


def weighted(rng, n_trials, curve):
    """Kaernbach's rule: a step up is three steps down."""
    level = rng.uniform(0.6, 1.2)
    for _ in range(n_trials):
        success = rng.random() < curve(level)
        yield level, success
        level = round(level + (-0.1 if success else 0.3), 9)


def quest(rng, n_trials, curve):
    """Each trial is just above the posterior mean of the threshold, for an assumed slope of 3.5."""
    thresholds = np.linspace(-3, 3, 241)
    belief = np.exp(-0.5 * (thresholds - rng.uniform(0.5, 1.2)) ** 2)
    for _ in range(n_trials):
        level = belief @ thresholds / belief.sum() + 0.1
        success = rng.random() < curve(level)
        yield level, success
        expected = accuracy(level - thresholds, 3.5)
        belief *= expected if success else 1 - expected


def psi(rng, n_trials, curve):
    """Each trial is where the outcome says most about both the threshold and the slope."""
    levels = np.linspace(-2, 2, 31) + rng.uniform(-0.5, 0.5)
    expected = accuracy(levels[:, None, None] - levels[:, None], np.geomspace(0.7, 7, 9)).reshape(31, -1)
    entropy = special.entr(expected) + special.entr(1 - expected)
    belief = np.ones(expected.shape[1])
    for _ in range(n_trials):
        belief /= belief.sum()
        mean = expected @ belief
        best = np.argmax(special.entr(mean) + special.entr(1 - mean) - entropy @ belief)
        success = rng.random() < curve(levels[best])
        yield levels[best], success
        belief *= expected[best] if success else 1 - expected[best]


TRACKS = {
    "quest": quest,
    "two_down": partial(up_down, n_down=2),
    "three_down": partial(up_down, n_down=3),
    "weighted": weighted,
    "psi": psi,
}


def track(rng, rule, n_trials, slope, n_tracks=1, **options):
    """With several tracks, each is a condition."""
    rows = [
        (number, np.exp(level), success)
        for number in range(n_tracks)
        for level, success in TRACKS[rule](rng, n_trials, partial(accuracy, slope=slope))
    ]
    table = pd.DataFrame(rows, columns=["track", "level", "correct"])
    tables = ido.threshold(table, level="level", correct="correct", **options).tables
    row = tables["thresholds"].iloc[0]
    found = covered(row, {"threshold": 1} | ({} if "fix" in options else {"slope": slope}))
    if "comparisons" in tables:
        found["rejected"] = tables["comparisons"]["p"].item() <= 0.05
    return found | {"recognised": row["adaptive"]}


def yes_no_track(rng):
    rows = up_down(rng, 40, lambda level: 0.01 + 0.98 * special.ndtr(level / 0.3), 1)
    row = fitted("criterion", *np.transpose(list(rows)))["thresholds"].iloc[0]
    return covered(row, {"threshold": 0}) | {"recognised": row["adaptive"]}


def guessing_track(rng):
    levels, success = np.transpose(list(up_down(rng, 60, lambda level: 0.5, 2)))
    return {
        "measurable": fitted("sensitivity", 3 * levels, success)["thresholds"]["threshold"].notna().item()
    }


def drifting(rng, kind, size):
    """A threshold that walks by about ``size`` over the session, in levels or in their logarithms."""
    levels = rng.choice(LEVELS, 2000)
    path = np.cumsum(rng.normal(0, size / np.sqrt(2000), 2000))
    forced = kind == "sensitivity"
    success = rng.random(2000) < WANDERING[kind](levels - path * (3 if forced else 1), 0)
    tables = fitted(kind, levels, success, drift=True)
    band = tables["drift"].query("term == 'threshold'")
    if band.empty:
        return {"measurable": False}
    truth = np.exp(path) if forced else path
    inside = (band["low"] <= truth) & (truth <= band["high"])
    return {"measurable": True, "band": inside.mean(), "found": tables["comparisons"]["p"].item() <= 0.05}


def guessing(rng):
    trials = ido.Trials(np.resize([1, 2, 4, 8], 320), state=np.ones(320), response=rng.integers(2, size=320))
    return {"measurable": ido.threshold(trials).tables["thresholds"]["threshold"].notna().item()}


def simulated_observer(rng):
    dots = ido.dots.RandomDots(
        int(rng.integers(10, 60)), positions=400, task=str(rng.choice(["2afc", "yes-no"]))
    )
    options = {"criterion": rng.uniform(0.65, 0.85), "seed": int(rng.integers(2**31))}
    exact, found = (
        ido.observer_threshold(dots.at, exact=each, **options).tables["thresholds"].iloc[0]
        for each in (True, False)
    )
    return {
        "measurable": found["status"] == "ok",
        "threshold": found["low"] <= exact["threshold"] <= found["high"],
    }


def simulated_smooth_observer(rng):
    person = ido.LinearObserver(rng.uniform(0.5, 2, 1), lapse=rng.uniform(0, 0.1))
    options = {"levels": (0, 20), "criterion": rng.uniform(0.65, 0.85), "seed": int(rng.integers(2**31))}
    exact, found = (
        ido.observer_threshold(lambda d: ido.cues.GaussianTask([d]), person, exact=each, **options)
        .tables["thresholds"]
        .iloc[0]
        for each in (True, False)
    )
    return {
        "measurable": found["status"] == "ok",
        "threshold": found["low"] <= exact["threshold"] <= found["high"],
    }


def detection(rng):
    d_prime, criterion, size = rng.uniform(0, 3), rng.uniform(-0.5, 0.5), int(rng.integers(20, 200))
    hits, alarms = rng.binomial(size, special.ndtr([d_prime / 2 - criterion, -d_prime / 2 - criterion]))
    found = ido.sensitivity(hits=hits, n_signal=size, false_alarms=alarms, n_noise=size)
    return {
        "d_prime": found.d_prime.low <= d_prime <= found.d_prime.high,
        "criterion": found.criterion.low <= criterion <= found.criterion.high,
    }


def window(levels, centre, width, sigma_rise, sigma_fall, lapse):
    """The probability of the peaked response."""
    rise = special.ndtr((levels - centre + width / 2) / sigma_rise)
    fall = special.ndtr((levels - centre - width / 2) / sigma_fall)
    return lapse / 2 + (1 - lapse) * np.maximum(rise - fall, 0)


def peak(rng, n_trials, n_levels=13, widths=(250, 500), scatter=0.0, drift=0.0):
    """The centre wanders by ``drift``, which leaves the centre and the width of the long run as they are."""
    truths = {
        "centre": rng.uniform(-60, 60),
        "width": rng.uniform(*widths),
        "sigma_rise": rng.uniform(50, 90),
        "sigma_fall": rng.uniform(60, 130),
        "lapse": rng.uniform(0, 0.06),
    }
    levels = np.linspace(-500, 500, n_levels)
    if scatter:
        levels = np.tile(levels, 5)
        chances = window(levels, **truths)
        size = n_trials // len(levels)
        said = rng.binomial(size, rng.beta(chances / scatter, (1 - chances) / scatter))
        tables = fitted("", levels, said, columns={"n": size}, n_trials="n", curve="peak")
    else:
        levels = rng.permutation(np.resize(levels, n_trials))
        said = rng.random(n_trials) < window(levels + drift * wander(rng, n_trials), **truths)
        tables = fitted("", levels, said, curve="peak")
    row = tables["thresholds"].iloc[0]
    if np.isnan(row["centre"]):
        return {"measurable": False}
    for name in ("sigma_rise", "sigma_fall"):
        truths[name] = np.hypot(truths[name], drift)
    found = {name: row[f"{name}_low"] <= truth <= row[f"{name}_high"] for name, truth in truths.items()}
    return {"measurable": True, **found, "misfit": row["goodness_p"] <= 0.05}


def peak_population(rng, n_trials, n_people=12):
    """People's flanks are skewed either way, a condition moves only the centre, and widths are log-normal."""
    shape = (n_people, 2, n_trials)
    levels = np.broadcast_to(np.resize(np.linspace(-500, 500, 13), n_trials), shape)
    person, task, _ = np.indices(shape)
    centres = rng.normal(20, 40, n_people)[person] + task * rng.normal(30, 15, n_people)[person]
    sizes = np.array([350, 70, 100])[:, None] * np.exp(rng.normal(0, 0.25, (3, n_people)))
    said = rng.random(shape) < window(
        levels, centres, *sizes[:, person], rng.uniform(0, 0.08, n_people)[person]
    )
    columns = {"subject": person.ravel(), "task": task.ravel()}
    tables = fitted("", levels.ravel(), said.ravel(), columns=columns, by="task", curve="peak")
    means, contrasts = (tables[name].groupby("parameter").first() for name in ("population", "contrasts"))
    return {
        f"{kind} of {name}": table.loc[name, "low"] <= truth <= table.loc[name, "high"]
        for kind, table, truths in (("mean", means, (20, 350)), ("contrast", contrasts, (30, 1)))
        for name, truth in zip(("centre", "width"), truths, strict=True)
    }


SOAS = np.linspace(-300, 300, 13)
# Levels, the probability of a success at each, and the guess rate.
SHAPES = {
    "whole": (SOAS, window(SOAS, 0, 300, 60, 80, 0.04), 0),
    "trough": (SOAS, 1 - window(SOAS, 0, 300, 60, 80, 0.04), 0),
    "halfway": (SOAS, window(SOAS, 70, 460, 60, 80, 0.04), 0),
    "flat": (SOAS, np.full(13, 0.5), 0),
    "yes_no": (LEVELS, WANDERING["criterion"](LEVELS, 0), 0),
    "forced": (LEVELS, WANDERING["sensitivity"](LEVELS, 0), 0.5),
}


def turn_in_counts(rng, shape, size, scatter=0.0, n_people=1):
    """The check for a peak, without the fit that follows it. Each level is one block."""
    levels, chances, floor = SHAPES[shape]
    courses = []
    for _ in range(n_people):
        own = rng.beta(chances / scatter, (1 - chances) / scatter) if scatter else chances
        success = rng.random(len(levels) * size) < own.repeat(size)
        courses.append(Course(levels.repeat(size), success, None, "counts"))
    return {"peaked": turn_of(by_rank(courses) if n_people > 1 else courses[0], floor=floor) is not None}


def turn_in_wandering(rng, kind, block):
    levels = rng.permutation(np.resize(LEVELS, 450 // block)).repeat(block)
    success = rng.random(450) < WANDERING[kind](levels, wander(rng, 450))
    course = Course(levels, success, None, "trials")
    return {"peaked": turn_of(course, floor=0.5 * (kind == "sensitivity")) is not None}


def turn_in_tracks(rng, rule, n_people=1):
    """Each person's log threshold wanders by 0.3."""
    courses = []
    for _ in range(n_people):
        shifts = iter(0.3 * wander(rng, 80))
        rows = TRACKS[rule](rng, 80, lambda level, shifts=shifts: accuracy(level + next(shifts), 1.5))
        levels, success = np.transpose(list(rows))
        courses.append(Course(levels, success == 1, None, "trials"))
    return {"peaked": turn_of(by_rank(courses) if n_people > 1 else courses[0], floor=0.5) is not None}


STUDIES = {
    "two_choices_200": (forced_choice, {"n_trials": 200}),
    "two_choices_1000": (forced_choice, {"n_trials": 1000}),
    "no_lapses_200": (forced_choice, {"n_trials": 200, "most_lapse": 0}),
    "many_lapses_1000": (forced_choice, {"n_trials": 1000, "most_lapse": 0.12}),
    "four_choices_200": (forced_choice, {"n_trials": 200, "chance": 0.25}),
    "distinct_levels_1000": (forced_choice, {"n_trials": 1000, "n_levels": 1000}),
    "overdispersed_1000": (forced_choice, {"n_trials": 1000, "scatter": 0.07}),
    "yes_no_200": (yes_no, {"n_trials": 200}),
    "yes_no_1000": (yes_no, {"n_trials": 1000}),
    "equal_conditions_400": (forced_choice, {"n_trials": 400, "n_groups": 2}),
    **{f"wandering_{kind}": (wandering, {"kind": kind}) for kind in WANDERING},
    "repeating": (repeating, {}),
    "repeating_with_history": (repeating, {"history": 1}),
    "interleaved_conditions": (two_conditions, {"kind": "criterion", "blocked": False}),
    "blocked_conditions": (two_conditions, {"kind": "criterion", "blocked": True}),
    "common_steady": (
        two_conditions,
        {"kind": "sensitivity", "blocked": False, "common": "slope", "steady": True},
    ),
    "common_interleaved": (two_conditions, {"kind": "sensitivity", "blocked": False, "common": "slope"}),
    "common_blocked": (two_conditions, {"kind": "slope", "blocked": True, "common": "slope"}),
    **{
        f"{rule}_{n_trials}_{slope}": (track, {"rule": rule, "n_trials": n_trials, "slope": slope})
        for rule in TRACKS
        for n_trials in (40, 80)
        for slope in (1.5, 3.5)
    },
    "quest_fixed_slope": (track, {"rule": "quest", "n_trials": 60, "slope": 3.5, "fix": {"slope": 3.5}}),
    "tracks_common_slope": (
        track,
        {"rule": "three_down", "n_trials": 60, "slope": 3.5, "n_tracks": 4, "by": "track", "common": "slope"},
    ),
    "yes_no_track": (yes_no_track, {}),
    "guessing_track": (guessing_track, {}),
    "drifting_criterion": (drifting, {"kind": "criterion", "size": 1}),
    "drifting_sensitivity": (drifting, {"kind": "sensitivity", "size": 0.4}),
    "no_drift": (drifting, {"kind": "sensitivity", "size": 0}),
    "guessing": (guessing, {}),
    "simulated_observer": (simulated_observer, {}),
    "simulated_smooth_observer": (simulated_smooth_observer, {}),
    "detection": (detection, {}),
    "peak_260": (peak, {"n_trials": 260}),
    "peak_1300": (peak, {"n_trials": 1300}),
    "peak_low": (peak, {"n_trials": 520, "widths": (120, 200)}),
    "peak_overdispersed": (peak, {"n_trials": 1300, "scatter": 0.07}),
    "peak_wandering": (peak, {"n_trials": 2000, "drift": 40}),
    "peak_population": (peak_population, {"n_trials": 65}),
    **{
        f"turn_{shape}_{size}": (turn_in_counts, {"shape": shape, "size": size})
        for shape in SHAPES
        for size in (10, 30)
    },
    **{
        f"turn_{shape}_{size}_overdispersed": (
            turn_in_counts,
            {"shape": shape, "size": size, "scatter": 0.07},
        )
        for shape in ("yes_no", "forced")
        for size in (20, 100)
    },
    **{
        f"turn_{shape}_people": (turn_in_counts, {"shape": shape, "size": 2, "n_people": 12})
        for shape in ("halfway", "flat", "forced")
    },
    **{
        f"turn_{kind}_{block}": (turn_in_wandering, {"kind": kind, "block": block})
        for kind in ("criterion", "sensitivity")
        for block in (1, 50)
    },
    **{f"turn_{rule}": (turn_in_tracks, {"rule": rule}) for rule in ("two_down", "weighted", "quest")},
    "turn_two_down_people": (turn_in_tracks, {"rule": "two_down", "n_people": 6}),
}

if __name__ == "__main__":
    report(STUDIES)
