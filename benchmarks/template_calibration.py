"""Templates of simulated observers: recovery, false positives and coverage.

Run ``python benchmarks/template_calibration.py [N_SIMULATIONS [STUDY ...]]``. Rates are percentages, and so
are the correlations with the true template.
"""

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.signal import lfilter
from scipy.special import ndtr
from simulations import report

import idealobserver as ido
from idealobserver.behaviour.templates.pixel_tests import Smoother
from idealobserver.stats.participant_permutations import ParticipantContrast


def gabor(side, sigma, period):
    y, x = np.indices((side, side)) - (side - 1) / 2
    pattern = np.exp(-(x**2 + y**2) / (2 * sigma**2)) * np.cos(2 * np.pi * x / period)
    return pattern / np.linalg.norm(pattern)


def seed_of(rng):
    return int(rng.integers(2**31))


def recovery(rng, kind):
    """Correlations with the truth at 64 × 64. The best blur is chosen with knowledge of the truth."""
    y, x = np.indices((64, 64)) - 31.5
    blobs = np.exp(-((x - 12) ** 2 + y**2) / 50) - np.exp(-((x + 12) ** 2 + y**2) / 50)
    truth = {
        "coarse": gabor(64, 8, 16),
        "fine": gabor(64, 6, 8),
        "blobs": blobs,
        "white": rng.normal(size=x.shape),
    }[kind]
    task = ido.PixelNoise(truth / np.linalg.norm(truth))
    trials, row = ido.simulate(task, ido.TemplateObserver(truth), n_trials=10_000, seed=seed_of(rng)), {}

    def match(image):
        return np.corrcoef(image.ravel(), truth.ravel())[0, 1]

    for size in (500, 2000):
        found = ido.template(trials.take(slice(size)), n_permutations=0, scales=[0]).arrays
        row[f"smooth at {size}"] = match(found["template"])
        row[f"best blur at {size}"] = max(
            match(ndimage.gaussian_filter(found["uncorrected"], sigma)) for sigma in np.arange(0, 8, 0.25)
        )
    average = ido.template(trials, method="average", n_permutations=0, scales=[0]).arrays["template"]
    return {**row, "average at 10000": match(average)}


def rejections(result, table="tests"):
    row = result.tables[table].iloc[-1]
    return {
        "pixels": row["p"] <= 0.05,
        "clusters": row["cluster_p"] <= 0.05,
        **({"population": row["population_p"] <= 0.05} if "population_p" in row else {}),
    }


def null(rng, blur=0.0, biased=False, staircase=False, n_observers=1):
    """Responses that follow the state, the level and the block, but never the noise."""
    size, signal = 300 if n_observers == 1 else 60 * n_observers, gabor(24, 4, 8)
    noise = ido.PixelNoise(0 * signal, blur=blur).sample(size, seed=seed_of(rng))
    level, block = rng.uniform(0.2, 3, size) if staircase else np.full(size, 2.0), np.arange(size) % 3
    lean = 0.6 * level * (2 * noise.state - 1) + biased * (1.2 - 0.5 * block)
    images = (
        noise.features.reshape(-1, 24, 24)
        + 5 * (level * noise.state)[:, None, None] * signal
        + biased * block[:, None, None]
    )
    table = {"block": block, "observer": np.arange(size) * n_observers // size}
    trials = ido.Trials(
        images, state=noise.state, response=lean + rng.normal(size=size) > 0, level=level, table=table
    )
    by = "observer" if n_observers > 1 else None
    result = ido.template(
        trials,
        method="average",
        block="block" if biased else None,
        by=by,
        n_permutations=99,
        seed=seed_of(rng),
    )
    return rejections(result, "group_tests" if by else "tests")


def null_bubbles(rng, known):
    """A staircase sets the number of bubbles. Accuracy rises with it and with practice alone."""
    count, counts, correct = 8, [], []
    for trial in range(400):
        counts.append(count)
        correct.append(rng.random() < 1 - 0.5 * np.exp(-count / 16 * (1 + trial / 100)))
        count = int(np.clip(count + (3 if not correct[-1] else -1), 1, 40))
    centres = np.where(
        np.arange(40)[:, None] < np.array(counts)[:, None, None], rng.uniform(0, 23, (400, 40, 2)), np.nan
    )
    trials = ido.Trials(
        ido.bubble_masks(centres, (24, 24), 2),
        response=correct,
        level=counts if known else rng.integers(2, size=400),
    )
    return rejections(ido.template(trials, method="bubbles", n_permutations=99, seed=seed_of(rng)))


def null_repeats(rng):
    """Each stimulus is shown three times, and the responses follow pixels that the analysis is not given."""
    used, task = np.indices((24, 24))[0] < 12, ido.PixelNoise(np.zeros((24, 24)), n_passes=3)
    trials = ido.simulate(
        task, ido.TemplateObserver(used, internal_noise=0.5, bias=0.5), n_trials=500, seed=seed_of(rng)
    )
    unused = ido.Trials(
        trials.features[:, 288:].reshape(-1, 12, 24), response=trials.response, groups=np.arange(500) // 100
    )
    return rejections(ido.template(unused, method="average", n_permutations=99, seed=seed_of(rng)))


def same_template(rng, shape, n_passes=1):
    """One template in both states, whose rates of yes differ widely."""
    truth = gabor(24, 4, 8) if len(shape) == 2 else rng.normal(size=shape)
    task = ido.PixelNoise(rng.uniform(0.5, 2.5) * truth / np.linalg.norm(truth), n_passes=n_passes)
    observer = ido.TemplateObserver(truth, internal_noise=rng.uniform(0.3, 1.5), bias=rng.uniform(0, 0.6))
    trials = ido.simulate(task, observer, n_trials=800, seed=seed_of(rng))
    return rejections(
        ido.template(trials, method="average", compare="state", n_permutations=99, seed=seed_of(rng))
    )


def efficiencies(rng, shape, blur=0.0, n_passes=1):
    task, noise = (
        ido.PixelNoise(
            rng.normal(size=shape) / np.sqrt(np.prod(shape)) / (1 + 4 * blur), blur=blur, n_passes=n_passes
        ),
        rng.uniform(0.5, 1.5),
    )
    trials = task.sample(2000, seed=seed_of(rng))
    ideal = task.ideal.weights / np.linalg.norm(task.ideal.weights)
    other = rng.normal(size=ideal.size)
    used = ideal + rng.uniform(0.3, 1.5) * other * np.std(trials.weighed(ideal)) / np.std(
        trials.weighed(other)
    )
    sampling = task.sampling_efficiency(used)
    answered = ido.simulate(trials, ido.TemplateObserver(used, internal_noise=noise), seed=seed_of(rng))
    table = ido.template(answered, method="average", n_permutations=0, scales=[0]).tables["efficiency"]
    truths = np.array([sampling / (1 + noise**2), sampling])
    covers = (
        ((table["low"] <= truths) & (truths <= table["high"])).astype(float).where(table["status"] == "ok")
    )
    return dict(zip(table["measure"], covers, strict=True))


def wander(rng, size, memory=50):
    """Gaussian, with unit spread and a memory of this many trials."""
    keep = np.exp(-1 / memory)
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=size), zi=[keep * rng.normal()])[0]


def repeating(drive, weight):
    """Responses of ±1 by an observer who adds this weight of the last one."""
    said = [0.0]
    for value in drive.tolist():
        said.append(1.0 if value + weight * said[-1] > 0 else -1.0)
    return np.array(said[1:])


def real_design(rng, kind):
    """The observer uses the upper half of 12 × 12 pixels. The lower is analysed, and shows the signal too."""
    size, shape = 600, (6, 12)
    pattern = gabor(12, 2, 6)[6:] * np.sqrt(2)
    shown = np.arange(size) % (size // 2 if kind == "dependent" else size)
    noise, used = rng.normal(size=(size, *shape))[shown], rng.normal(size=size)[shown]
    side = rng.choice([-1, 1], size)[shown]
    contrast = rng.choice([0.2, 0.5, 1, 2], size) if kind in ("level", "both") else np.ones(size)
    arousal = rng.normal(size=size) * (kind == "control")
    signal = side * contrast * (kind != "noise")
    images = noise + (signal + arousal)[:, None, None] * pattern
    drive = 0.7 * (signal + used + arousal) + rng.normal(size=size)
    said = (
        repeating(drive + 0.5 * wander(rng, size), 0.6)
        if kind in ("dependent", "history")
        else np.sign(drive)
    )
    named = kind not in ("state", "both", "noise")
    table = {"side": side, "contrast": contrast, "arousal": arousal, "hand": rng.integers(2, size=size)}
    result = ido.template(
        ido.Trials(images, state=side if named else None, response=said, table=table),
        method="average",
        history=int(kind == "history"),
        control="arousal" if kind == "control" else None,
        n_permutations=99,
        seed=seed_of(rng),
    )
    return rejections(result) | {role: role in result.settings["strata"] for role in ("state", "level")}


def summed_control(rng):
    """The control is a noisy sum of 12 bins. The observer uses it and three bins, and the rest are judged."""
    bins = rng.normal(size=(2000, 12))
    control = bins.sum(axis=1) / np.sqrt(12) + 0.7 * rng.normal(size=2000)
    said = 0.5 * bins[:, :3].sum(axis=1) + 0.5 * control + rng.normal(size=2000) > 0
    trials = ido.Trials(bins, response=said, table={"luminance": control})
    options = {"method": "average", "state": "none", "scales": [0], "n_permutations": 99}
    p = ido.template(trials, control="luminance", seed=seed_of(rng), **options).arrays["p_corrected"]
    return {"pixels": p[3:].min() <= 0.05}


def unexplained_signal(rng, d_prime=0.0, blur=0.0, flicker=0.0):
    """Whether stimuli are refused, when no column says what their signal was."""
    truth = gabor(16, 3, 8)
    trials = ido.simulate(
        ido.PixelNoise(d_prime * truth, blur=blur),
        ido.TemplateObserver(truth),
        n_trials=2000,
        seed=seed_of(rng),
    )
    images = trials.features.reshape(-1, 16, 16) + flicker * rng.normal(size=(2000, 1, 1))
    try:
        ido.template(
            ido.Trials(images, response=trials.response), method="average", n_permutations=0, scales=[0]
        )
    except ido.InputError:
        return {"refused": True}
    return {"refused": False}


def wandering_efficiencies(rng, bias=0.0, gain=0.0):
    """The truth is the observer's over all time: the slope of the mean response along the ideal."""
    size = 2000
    ideal = gabor(8, 2, 6).ravel()
    other = rng.normal(size=64)
    other -= ideal * (ideal @ other)
    sampling = rng.uniform(0.4, 0.9)
    used = np.sqrt(sampling) * ideal + np.sqrt(1 - sampling) * other / np.linalg.norm(other)
    images = rng.normal(size=(size, 64))
    drive = np.exp(gain * wander(rng, size)) * (images @ used) + bias * wander(rng, size)
    trials = ido.Trials(images.reshape(-1, 8, 8), response=drive + rng.normal(size=size) > 0)
    options = {"method": "average", "state": "none", "n_permutations": 0, "scales": [0]}
    table = ido.template(trials, ideal=ideal.reshape(8, 8), **options).tables["efficiency"]
    nodes, shares = np.polynomial.hermite_e.hermegauss(21)
    gains = np.exp(gain * nodes)
    slope = np.average(gains / np.sqrt(gains**2 + bias**2 + 1), weights=shares)
    truths = np.array([sampling * slope**2, sampling])
    return dict(zip(table["measure"], (table["low"] <= truths) & (truths <= table["high"]), strict=True))


def lapses(rng, lapse):
    """The template's size along the true one, over the true size, with lapses as needed and with none."""
    truth = 2 * gabor(12, 2, 6)
    images = rng.normal(size=(4000, 12, 12))
    chance = lapse / 2 + (1 - lapse) * ndtr(np.tensordot(images, truth))
    trials = ido.Trials(images, response=rng.random(4000) < chance)
    row = {}
    for name, choice in (("size without", 0), ("size", "auto")):
        result = ido.template(trials, lapse=choice, state="none", n_permutations=0, scales=[0])
        row[name] = (result.arrays["template"] * truth).sum() / (truth**2).sum()
    fitted = result.tables["fit"]["lapse"].item()
    return {**row, "kept": fitted > 0, "lapse": fitted}


def covariates(rng):
    """Coverage of a weight of 0.6 on the last response, and of 0.5 on a control that goes with the noise."""
    size, truth = 1500, gabor(12, 2, 6)
    images = rng.normal(size=(size, 12, 12))
    evidence = np.tensordot(images, truth)
    pupil = 0.5 * evidence + rng.normal(size=size)
    said = repeating(evidence + 0.5 * pupil + rng.normal(size=size), 0.6)
    trials = ido.Trials(images, response=said, table={"pupil": pupil})
    tables = ido.template(
        trials, history=1, control="pupil", state="none", n_permutations=0, scales=[0]
    ).tables
    row = {}
    for name, weight in (("history", 0.6), ("controls", 0.5)):
        found = tables[name].iloc[0]
        row |= {name: found["low"] <= weight <= found["high"], f"{name} weight": found["weight"]}
    return row


def double_pass(rng, n_stimuli, n_passes):
    noise, truth = rng.uniform(0.3, 2), rng.normal(size=7)
    task = ido.PixelNoise(rng.uniform(0, 0.4) * truth, n_intervals=int(rng.integers(1, 3)), n_passes=n_passes)
    # The observer takes its measure from the trials, so it is shown many and the first few are kept.
    many = ido.simulate(
        task,
        ido.TemplateObserver(truth, internal_noise=noise, bias=rng.uniform(-0.5, 0.5)),
        n_trials=5000 * n_passes,
        seed=seed_of(rng),
    )
    trials = many.take(np.arange(len(many)) % 5000 < n_stimuli)
    row = ido.template(trials, method="average", n_permutations=0).tables["internal_noise"].iloc[0]
    return {"covers": row["low"] <= noise and not noise > row["high"]}


def people_images(rng, sizes, asked="groups", spread=1.0, own=0.0, effect=0.0):
    """One 12 × 12 image per person, at two blurs. The first group has ``spread`` times the rest's noise.

    With ``own``, people differ in the gain and the place of their template, and the first group by that many
    times as much. A covariate's spread grows from its least value to its greatest.
    """
    groups = np.repeat(np.arange(len(sizes)), sizes)
    size = len(groups)
    ages = rng.uniform(-1, 1, (size, int(asked == "covariate")))
    spreads = spread ** ((ages[:, 0] + 1) / 2 if asked == "covariate" else 1.0 * (groups == 0))
    images = rng.normal(size=(size, 12, 12)) * spreads[:, None, None]
    if own:
        patterns = np.array([gabor(12, 2, 6), np.gradient(gabor(12, 2, 6), axis=1)])
        amounts = 8 * rng.normal(size=(size, 2)) * np.where(groups == 0, own, 1)[:, None]
        images += np.tensordot(amounts, patterns, 1)
    if asked != "within":
        images += 10 * gabor(12, 2, 6)
    images[groups == 0] += effect * gabor(12, 2, 6)
    contrast = {
        "groups": [-1, 1],
        "interaction": [1, -1, -1, 1],
        "within": np.ones(len(sizes)),
        "covariate": [0, 1],
    }[asked]
    test = ParticipantContrast(groups, ages, np.array(contrast, float), n_permutations=99, seed=seed_of(rng))
    values = np.hstack(list(Smoother((12, 12), [0, 1]).each(images.reshape(size, -1))))
    return {"pixels": test.test(values).p_corrected.min() <= 0.05}


def people_trials(rng, sizes, n_trials=(200, 200), shared=False, drift=0.0, effect=0.0):
    """Two groups in two conditions, with their own templates on the first 4 of 12 bins, and unequal criteria.

    ``unused`` says whether the population's template was reliable in any other bin. Shared stimuli are one
    set for each condition.
    """
    common = rng.normal(size=(max(n_trials), 12))
    tables = []
    for person, group in enumerate(np.repeat([0, 1], sizes)):
        size = n_trials[group]
        bins = common[:size] if shared else rng.normal(size=(size, 12))
        weights = 0.5 + 0.15 * rng.normal(size=4) + effect * group * np.array([1, -1, 0, 0])
        drive = np.exp(drift * wander(rng, size)) * (bins[:, :4] @ weights) + drift * wander(rng, size)
        said = drive + 0.3 * group + 0.7 * rng.normal(size=size) > 0
        labels = {"subject": person, "group": group, "cue": np.arange(size) % 2, "said": said}
        tables.append(pd.DataFrame(bins).add_prefix("x").assign(**labels))
    options = {"method": "average", "state": "none", "scales": [0], "n_permutations": 99}
    result = ido.template(
        pd.concat(tables),
        features="x*",
        response="said",
        by="group",
        compare="cue",
        seed=seed_of(rng),
        **options,
    )
    p = result.tables["contrasts"].set_index("contrast")["p"]
    return {**(p <= 0.05), "unused": result.arrays["p_population"][4:].min() <= 0.05}


TYPES = ("ordinal", "nominal", "continuous", "circular")


def typed(kind):
    return {"response_type": kind, "period": 180 if kind == "circular" else None}


def answers(rng, kind, means, lapse=0.0, true=0.0):
    """Responses to a decision variable in SDs of the internal noise, or to log odds (n_trials, 4).

    Measurements and angles have 8 units per SD. Their lapses are slipped decimals, and guesses.
    """
    size = len(means)
    lapsed = rng.random(size) < lapse
    if kind == "nominal":
        return np.where(
            lapsed, rng.integers(4, size=size), (means + rng.gumbel(size=means.shape)).argmax(axis=1)
        )
    felt = means + rng.normal(size=size)
    if kind == "ordinal":
        return np.where(lapsed, rng.integers(6, size=size), np.digitize(felt, [-1.5, -0.6, 0, 0.8, 1.7]))
    if kind == "continuous":
        return (true + 8 * felt) * np.where(lapsed, 10, 1)
    return np.where(lapsed, rng.uniform(0, 180, size), (true + 8 * felt) % 180)


def typed_null(rng, kind):
    """Responses that ignore the noise, with lapses and a wandering bias. The stimuli hold a strong signal.

    For measurements and angles it is a bump at the true value, and the responses bend with that value.
    """
    size = 400
    drift = lfilter([0.14], [1, -0.98], rng.normal(size=(4, size))).T  # with an SD of 0.7
    if kind in ("continuous", "circular"):
        state = rng.uniform(0, 180, size)
        signal = 4 * np.exp(2 * np.cos(2 * np.pi * (state[:, None] / 180 - np.arange(24) / 24)) - 2)
        means = drift[:, 0] + np.sin(4 * np.pi * state / 180)
    else:
        state = rng.integers(4 if kind == "nominal" else 2, size=size)
        signal = 2.0 * (np.arange(24) // 6 == state[:, None])
        means = drift + 2 * np.eye(4)[state] if kind == "nominal" else drift[:, 0] + 1.5 * state - 0.75
    response = answers(rng, kind, means, 0.05, state)
    trials = ido.Trials(signal + rng.normal(size=signal.shape), state=state, response=response)
    return rejections(
        ido.template(trials, method="average", n_permutations=99, seed=seed_of(rng), **typed(kind))
    )


def typed_trials(rng, kind, size, side, lapse=0.0, control=0.0):
    """Trials of an observer with as much internal as external noise, and the template in its own unit."""
    truth = gabor(side, side / 6, side / 2)
    noise = rng.normal(size=(size, side, side))
    table = {"pupil": rng.normal(size=size)}
    if kind == "nominal":
        truth = 1.5 * np.array([truth, -truth, truth.T, -truth.T])
        state = rng.integers(4, size=size)
        means = np.tensordot(noise, truth, ((1, 2), (1, 2))) + 2 * np.eye(4)[state] + [0.5, 0, 0, -0.5]
        means += control * np.outer(table["pupil"], [1, -1, 0, 0])
    else:
        state = rng.integers(2, size=size) if kind == "ordinal" else rng.uniform(20, 160, size)
        means = np.tensordot(noise, truth) + control * table["pupil"]
        means += 1.9 * (state - 0.5) if kind == "ordinal" else 0
    trials = ido.Trials(noise, state=state, response=answers(rng, kind, means, lapse, state), table=table)
    return trials, truth * (8 if kind in ("continuous", "circular") else 1)


def typed_recovery(rng, kind):
    """Correlations with the truth, and the size of the smooth template along it, with 5% lapses."""
    trials, truth = typed_trials(rng, kind, 2000, 24, lapse=0.05)
    result = ido.template(trials, n_permutations=0, scales=[0], **typed(kind))
    smooth, average = (result.arrays[name].ravel() for name in ("template", "uncorrected"))
    return {
        "smooth": np.corrcoef(smooth, truth.ravel())[0, 1],
        "average": np.corrcoef(average, truth.ravel())[0, 1],
        "size": smooth @ truth.ravel() / (truth**2).sum(),
        "lapse": result.tables["fit"]["lapse"].item(),
    }


def ratings_worth(rng):
    """1/r² − 1 at 75% correct, for six equally used ratings, and for two responses on ever more trials."""
    truth = gabor(24, 4, 12)
    trials = ido.PixelNoise(truth * 1.35 * np.sqrt(2)).sample(4000, seed=seed_of(rng))
    trials.ideal = None
    rater = ido.TemplateObserver(truth, response_type="ordinal", criteria=[-1.19, -0.54, 0, 0.54, 1.19])
    ratings = rater.respond(trials, seed=seed_of(rng))
    row = {}
    for name, response, size in [
        ("ordinal", ratings, 2000),
        *(("binary", ratings > 3, n) for n in (2000, 3000, 4000)),
    ]:
        own = trials.with_response(response).take(slice(size))
        found = ido.template(own, response_type=name, n_permutations=0, scales=[0]).arrays
        for method, array in (("smooth", "template"), ("average", "uncorrected")):
            row[f"{method} {name} {size}"] = np.corrcoef(found[array].ravel(), truth.ravel())[0, 1] ** -2 - 1
    return row


def typed_efficiencies(rng, kind, lapse=0.0):
    """Against an ideal whose squared cosine with the template is a half."""
    trials, truth = typed_trials(rng, kind, 1000, 6, lapse)
    across = rng.normal(size=truth.shape)
    across -= truth * (across * truth).sum() / (truth**2).sum()
    ideal = truth / np.linalg.norm(truth) + across / np.linalg.norm(across)
    result = ido.template(trials, method="average", ideal=ideal, n_permutations=0, scales=[0], **typed(kind))
    rows = result.tables["efficiency"].itertuples()
    return {row.measure: row.low <= true <= row.high for row, true in zip(rows, (0.25, 0.5), strict=True)}


def typed_difference(rng, kind):
    """Two conditions that differ in their bias, and not in their template."""
    trials, _ = typed_trials(rng, kind, 400, 6, lapse=0.05, control=0.7)
    trials.table["cue"] = trials.table["pupil"] > 0
    options = {"compare": "cue", "n_permutations": 39, "seed": seed_of(rng)}
    return rejections(ido.template(trials, method="average", **options, **typed(kind)))


def typed_covariates(rng, kind):
    """Coverage of a control's weight, and of the last response's, which is zero."""
    trials, _ = typed_trials(rng, kind, 600, 6, lapse=0.03 * (kind in TYPES[2:]), control=0.5)
    tables = ido.template(
        trials, history=1, control="pupil", n_permutations=0, scales=[0], **typed(kind)
    ).tables
    control, history = tables["controls"].iloc[0], tables["history"].iloc[0]
    true = 4 if kind in TYPES[2:] else 0.5
    return {
        "control": control["low"] <= true <= control["high"],
        "history": history["low"] <= 0 <= history["high"],
    }


if __name__ == "__main__":
    report(
        {
            **{kind: (recovery, {"kind": kind}) for kind in ("coarse", "fine", "blobs", "white")},
            "null": (null, {}),
            "null_biased": (null, {"biased": True}),
            "null_correlated": (null, {"blur": 1.5}),
            "null_staircase": (null, {"staircase": True}),
            "null_group": (null, {"n_observers": 7}),
            "null_bubbles": (null_bubbles, {"known": True}),
            "null_masks": (null_bubbles, {"known": False}),
            "same_image": (same_template, {"shape": (24, 24)}),
            "same_repeated": (same_template, {"shape": (24, 24), "n_passes": 2}),
            "null_repeats": (null_repeats, {}),
            "efficiency_repeated": (efficiencies, {"shape": (12, 12), "n_passes": 2}),
            "same_weights": (same_template, {"shape": (3,)}),
            "efficiency": (efficiencies, {"shape": (24, 24)}),
            "efficiency_few": (efficiencies, {"shape": (7,)}),
            "efficiency_correlated": (efficiencies, {"shape": (40,), "blur": 1.0}),
            **{
                f"design_{kind}": (real_design, {"kind": kind})
                for kind in ("dependent", "history", "level", "state", "both", "noise", "control")
            },
            "summed_control": (summed_control, {}),
            "refused_white": (unexplained_signal, {}),
            "refused_correlated": (unexplained_signal, {"blur": 1.5}),
            "refused_flicker": (unexplained_signal, {"flicker": 0.3}),
            **{
                f"refused_{d_prime}": (unexplained_signal, {"d_prime": d_prime}) for d_prime in (1, 1.5, 2, 4)
            },
            "efficiency_steady": (wandering_efficiencies, {}),
            "efficiency_bias": (wandering_efficiencies, {"bias": 0.5}),
            "efficiency_gain": (wandering_efficiencies, {"gain": 0.5}),
            "efficiency_both": (wandering_efficiencies, {"bias": 0.5, "gain": 0.5}),
            "lapses": (lapses, {"lapse": 0.1}),
            "no_lapses": (lapses, {"lapse": 0.0}),
            "covariates": (covariates, {}),
            "double_pass": (double_pass, {"n_stimuli": 100, "n_passes": 2}),
            "four_passes": (double_pass, {"n_stimuli": 200, "n_passes": 4}),
            **{f"people_{n}": (people_images, {"sizes": (n, n)}) for n in (4, 10, 100)},
            "people_own": (people_images, {"sizes": (10, 10), "own": 1}),
            "people_4_variable": (people_images, {"sizes": (4, 4), "spread": 3}),
            "people_5_variable": (people_images, {"sizes": (5, 15), "spread": 3}),
            "people_5_noisier": (people_images, {"sizes": (5, 15), "spread": 1.5}),
            "people_15_variable": (people_images, {"sizes": (15, 5), "spread": 3}),
            "people_5_own": (people_images, {"sizes": (5, 15), "own": 3}),
            "people_within": (people_images, {"sizes": (8,), "asked": "within", "own": 1}),
            "people_within_groups": (people_images, {"sizes": (5, 15), "asked": "within", "spread": 3}),
            "people_within_4": (people_images, {"sizes": (4, 4), "asked": "within"}),
            "people_interaction": (
                people_images,
                {"sizes": (4, 8, 8, 8), "asked": "interaction", "spread": 3},
            ),
            "people_covariate": (people_images, {"sizes": (20,), "asked": "covariate", "spread": 3}),
            "people_planted": (people_images, {"sizes": (10, 10), "effect": 5}),
            "study_4": (people_trials, {"sizes": (4, 4), "drift": 0.5}),
            "study_few_trials": (people_trials, {"sizes": (5, 15), "n_trials": (60, 600)}),
            "study_shared": (people_trials, {"sizes": (6, 6), "shared": True}),
            "study_planted": (people_trials, {"sizes": (8, 8), "effect": 0.4}),
            "ratings_worth": (ratings_worth, {}),
            **{f"{kind}_null": (typed_null, {"kind": kind}) for kind in TYPES},
            **{f"{kind}_recovery": (typed_recovery, {"kind": kind}) for kind in TYPES},
            **{f"{kind}_covariates": (typed_covariates, {"kind": kind}) for kind in TYPES},
            **{f"{kind}_difference": (typed_difference, {"kind": kind}) for kind in TYPES},
            "ordinal_efficiency": (typed_efficiencies, {"kind": "ordinal"}),
            **{
                f"{kind}_efficiency": (typed_efficiencies, {"kind": kind, "lapse": 0.05})
                for kind in TYPES[2:]
            },
        },
        fewer=dict.fromkeys(
            ("coarse", "fine", "blobs", "white", *(f"{kind}_recovery" for kind in TYPES)), 20
        ),
    )
