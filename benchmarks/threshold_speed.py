"""Speed of thresholds, random dots and their ideal observers. Name jobs to run only those."""

import os
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import psignifit
from timing import COMMAND, report, run, timed

import idealobserver as ido


def against_psignifit():
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    for n_levels, size, repeats in ((5, 40, 10), (10, 100, 10), (1000, 1, 2)):
        levels, times, gaps = np.geomspace(0.3, 2.5, n_levels), [], []
        for _ in range(repeats):
            correct = rng.binomial(size, 0.5 - 0.48 * np.expm1(-(levels**2.5)))
            table = pd.DataFrame({"level": levels, "k": correct, "n": size})

            def fit(table=table):
                return ido.threshold(
                    ido.read_levels(table, level="level", correct="k", n_trials="n"), criterion="midpoint"
                )

            blocks = table.assign(level=np.log(levels)).to_numpy()
            ours, result = timed(fit)
            theirs, peer = timed(
                lambda blocks=blocks: psignifit.psignifit(blocks, sigmoid="weibull", experiment_type="2AFC"),
                2,
            )
            times.append([ours, theirs])
            gaps.append(
                result.tables["thresholds"]["threshold"].item() / np.exp(peer.parameter_estimate["threshold"])
                - 1
            )
        ours, theirs = np.mean(times, axis=0)
        yield (
            f"{n_levels} levels of {size}: {1000 * ours:.0f} ms, {theirs / ours:.0f}x; thresholds differ "
            f"by at most {np.abs(gaps).max():.1%}"
        )


def made_and_judged():
    for n_trials, n_dots, positions in (
        (100_000, 100, 10_000),
        (100_000, 100, None),
        (1000, 10_000, 10**6),
        (100, 100_000, 10**7),
    ):
        dots = ido.dots.RandomDots(n_dots, 1 / np.sqrt(positions or 40_000), positions=positions)
        seconds, trials = timed(
            lambda dots=dots, size=n_trials: ido.simulate(dots, dots.ideal, n_trials=size), 2
        )
        accuracy = np.mean(trials.response == trials.state)
        yield (
            f"{n_trials:,} two-interval trials of {n_dots:,} dots, Q = {positions}: {seconds:.2f} s; "
            f"accuracy {accuracy:.3f}, exact {dots.ideal.accuracy(dots):.3f}"
        )


def exact_threshold():
    ido.observer_threshold(ido.dots.RandomDots(positions=400).at)
    for task in ("2afc", "yes-no", "direction"):
        dots = ido.dots.RandomDots(10_000, positions=10**6, task=task)
        seconds, result = timed(lambda dots=dots: ido.observer_threshold(dots.at), 1)
        yield f"Q = 1e6, N = 1e4, {task}: {seconds:.3f} s. {result}"


def commands():
    with tempfile.TemporaryDirectory() as folder:
        jobs = {
            "dots threshold, five numbers of dots": ["dots", "threshold", "--n-dots", 10, 50, 100, 500, 5000],
            "dots make, 100 trials of 60 frames": [
                "dots",
                "make",
                "--task",
                "direction",
                "--n-trials",
                100,
                "--n-frames",
                60,
            ],
        }
        for n_trials in (100_000, 1_000_000):
            levels = np.random.default_rng(0).uniform(0.1, 3, n_trials).round(5)
            correct = np.random.default_rng(1).random(n_trials) < 0.5 - 0.48 * np.expm1(-(levels**2.5))
            pd.DataFrame({"level": levels, "k": correct * 1}).to_csv(
                path := f"{folder}/{n_trials}.csv", index=False
            )
            jobs[f"threshold, {n_trials:,} trials"] = [
                "threshold",
                path,
                "--level",
                "level",
                "--correct",
                "k",
            ]
        if data := os.environ.get("IDEALOBSERVER_DATA"):
            flags = "--level Coh --correct Acc --where Response=L,R --by ParticipantID"
            jobs["threshold, optic flow"] = ["threshold", Path(data, "optic_flow/trials.csv"), *flags.split()]
        for name, arguments in jobs.items():
            seconds, peak = run(*COMMAND, *arguments, "--out", f"{folder}/out")
            yield f"{name}: {seconds:.1f} s, {peak:.2f} GB"


if __name__ == "__main__":
    report(against_psignifit, made_and_judged, exact_threshold, commands)
