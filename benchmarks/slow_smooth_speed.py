"""Speed, memory and accuracy of the slow-and-smooth model. Name jobs to run only those."""

import runpy
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import rustcpd
from timing import COMMAND, report, run, timed

import idealobserver as ido

plain_em = runpy.run_path(str(Path(__file__).parents[1] / "tests/dots/conftest.py"))["plain_em"]


def frames(n_dots, n_trials, coherence=0.4, seed=0, **options):
    trials = ido.dots.RandomDots(n_dots, coherence, task="report", **options).sample(n_trials, seed=seed)
    return trials.positions[:, 0].astype(float).swapaxes(0, 1)


def drifted(first, second, **options):
    """Coherent point drift with the same kernel, for 30 iterations."""
    fixed = {
        "beta": 5.0,
        "sigma2": 0.0225,
        "outlier_weight": 0.5,
        "max_iterations": 30,
        "tolerance": 0.0,
        "parallel": False,
    }
    return np.array(
        [
            rustcpd.register_deformable(y, x, alpha=10 / 0.0225, **fixed, **options).points
            for x, y in zip(first, second, strict=True)
        ]
    )


def against_rustcpd():
    """Its fastest setting is sought among those within 0.001° of its own most exact answer."""
    for n_dots, n_trials, n_theirs in ((50, 2000, 100), (500, 200, 4), (5000, 20, 1)):
        first, second = frames(n_dots, n_trials)
        few = first[:n_theirs], second[:n_theirs]
        exact = drifted(
            *few, **({"low_rank": None} if n_dots < 5000 else {"low_rank": 80, "low_rank_method": "pivoted"})
        )
        times = []
        for rank, k, single in product((10, 15, 25), (None, 5, 20, 100), (False, True)):
            options = {"low_rank": rank, "low_rank_method": "pivoted", "k": k, "single_precision": single}
            if not (k and (k > n_dots or single)):
                seconds, points = timed(
                    lambda options=options, few=few: drifted(*few, **options), 1 if n_dots == 5000 else 2
                )
                times += [seconds / n_theirs] * bool(np.abs(points - exact).max() <= 0.001)
        ours = [
            timed(lambda model=model, x=first, y=second: model.velocity(x, y))[0] / n_trials
            for model in (ido.dots.SlowSmooth(max_iterations=30), ido.dots.SlowSmooth())
        ]
        yield (
            f"N = {n_dots}: theirs {1000 * min(times):.3g} ms; 30 iterations {1000 * ours[0]:.3g} ms, "
            f"{min(times) / ours[0]:.1f}x; converged {1000 * ours[1]:.3g} ms"
        )


def against_dense_em():
    rng, errors, turns = np.random.default_rng(1), [], []
    for seed in range(400):
        if seed < 200:
            model, n_dots, size = (
                ido.dots.SlowSmooth.preset(["tracking", "human"][seed % 2]),
                [50, 100, 200, 400][seed // 50],
                10,
            )
        else:
            sigma, stiffness, temperature, n_dots = np.exp(
                rng.uniform(np.log([0.4, 0.3, 0.01, 8]), np.log([10, 100, 0.5, 250]))
            )
            model = ido.dots.SlowSmooth(
                sigma, stiffness, temperature, temperature * rng.choice([0, 1, 3, 6, 20, 1000])
            )
            size = rng.choice([5, 10, 20])
        x, y = frames(int(n_dots), 1, rng.choice([0, 0, 0.3, 0.8]), seed, size=size)[:, 0] + rng.normal(
            0, 100, 2
        )
        ours, theirs = (
            model.velocity(x, y),
            plain_em(x, y, model.sigma, model.stiffness, model.temperature, model.outlier_cost)[0],
        )
        errors.append(np.abs(ours - theirs).max())
        turns.append(
            abs(np.degrees(np.angle(complex(*ours.mean(axis=0)) * complex(*theirs.mean(axis=0)).conjugate())))
        )
    yield (
        f"400 displays: {np.sum(np.array(errors) > 0.001)} off by over 0.001°, largest {max(errors):.2g}°; "
        f"direction within 1° in {np.mean(np.array(turns) <= 1):.1%}"
    )


def presets():
    models = {name: ido.dots.SlowSmooth.preset(name) for name in ("human", "tracking", "general")}
    for name, model in {
        **models,
        "late noise": ido.dots.SlowSmooth(8, 2, 0.04, 0.15, decision_noise=0.2),
    }.items():
        dots = ido.dots.RandomDots(50, 0.4, task="report")
        seconds, result = timed(
            lambda model=model: ido.dots.threshold(
                ido.dots.RandomDots(), model, n_dots=[50, 100, 200, 500, 1000]
            ),
            1,
        )
        trials = ido.simulate(dots, model, n_trials=10_000)
        error = np.median(np.abs((trials.response - trials.state + 180) % 360 - 180))
        limits = result.tables["thresholds"][["threshold", "low", "high"]].to_numpy().round(3).tolist()
        yield f"{name}: thresholds {limits} in {seconds:.0f} s; median direction error {error:.1f}°"


def any_step():
    model = ido.dots.SlowSmooth.preset("general")
    for n_dots in (50, 200, 1000):
        errors = {}
        for step in (0.05, 0.1, 0.2, 0.3, 0.6, 1.0, 1.5):
            trials = ido.dots.RandomDots(n_dots, 0.5, task="report", displacement=step).sample(300, seed=1)
            error = np.abs((model.respond(trials) - trials.state + 180) % 360 - 180)
            errors[step] = np.median(error).round(2).item()
        yield f"N = {n_dots}: median error by step, of 300 trials each: {errors}"


def fit():
    """Processor time. To compare versions, run it with each on the path."""
    person = ido.dots.SlowSmooth(4, 8, 0.06, 0.15, report_noise_deg=25)
    for n_dots in (20, 50, 500):  # the first also loads the compiled loops
        stimulus = ido.dots.RandomDots(n_dots, [0, 0.2, 0.4], task="report")
        trials = ido.simulate(stimulus, person, n_trials=600 if n_dots > 20 else 60)
        start = time.process_time()
        ido.dots.fit(trials)
        yield f"{len(trials)} trials of {n_dots} dots: {time.process_time() - start:.1f} s"


def large():
    for n_dots in (5000, 50_000):
        code = (
            f"import idealobserver as ido; d = ido.dots.RandomDots({n_dots}, 0.4, task='report'); "
            "ido.simulate(d, ido.dots.SlowSmooth(), n_trials=1)"
        )
        seconds, peak = run(sys.executable, "-c", code)
        yield f"one trial of {n_dots:,} dots, with imports: {seconds:.1f} s, {peak:.2f} GB"


def commands():
    with tempfile.TemporaryDirectory() as folder:
        for n_dots in (50, 500):
            stimulus = ido.dots.RandomDots(n_dots, [0, 0.2, 0.4], task="report")
            ido.dots.make(stimulus, n_trials=600, n_rendered=0).save(f"{folder}/made")
            trials = ido.simulate(
                ido.dots.read_dots(f"{folder}/made"), ido.dots.SlowSmooth(report_noise_deg=25)
            )
            trials.table.assign(said=trials.response).to_csv(f"{folder}/said.csv", index=False)
            for verb in ("predict", "fit"):
                arguments = [f"{folder}/made", "--responses", f"{folder}/said.csv", "--response", "said"]
                seconds, peak = run(*COMMAND, "dots", verb, *arguments, "--out", f"{folder}/out")
                yield f"dots {verb}, 600 trials of {n_dots} dots: {seconds:.1f} s, {peak:.2f} GB"


if __name__ == "__main__":
    report(against_rustcpd, against_dense_em, presets, any_step, fit, large, commands)
