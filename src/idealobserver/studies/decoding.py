"""Section 4 of Schrater's paper: decoding objects from scans."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

import idealobserver as ido
from idealobserver.core.parallel import run_each
from idealobserver.core.seeds import generator
from idealobserver.core.wording import span
from idealobserver.studies.parts import PLANTED, SIMULATED, Claim, Data, Part, Setup, chart
from idealobserver.studies.scans import NOISE, OBJECTS, simulated_scans

_N_COMPONENTS = 40  # our choice: the paper gives no number
_PAPERS_MODEL: dict[str, Any] = {"model": "pca", "components": _N_COMPONENTS}
_N_MEANINGLESS = 8  # labellings that are drawn for the bootstrap's null
_ACCURACY: dict[str, Any] = {"y": "balanced_accuracy", "ylabel": "Accuracy (proportion)", "line": 0.5}
_HAXBY = Data("real", "real: one subject of Haxby and others (2001), not the paper's own")
_AGAINST_NOISE = "object vs noise"
_BETWEEN_OBJECTS = "object vs object"


def _scans(setup: Setup, if_simulated: Data = PLANTED, **design: Any) -> tuple[ido.Trials, Data]:
    """Real scans if there are any, or else simulated ones of this design; and what they are."""
    if setup.haxby is not None:
        return setup.haxby, _HAXBY
    return simulated_scans(setup.seed, **design), if_simulated


def _with_kinds(table: pd.DataFrame) -> pd.DataFrame:
    """Add the column ``kind``, which says whether a contrast is against noise, and sort by it."""
    against_noise = table["contrast"].str.contains(NOISE)
    table = table.assign(
        kind=np.where(against_noise, _AGAINST_NOISE, _BETWEEN_OBJECTS),
        contrast=table["contrast"].str.replace(NOISE, "noise"),
    )
    return table.sort_values("kind", kind="stable")


def decoding(setup: Setup) -> Part:
    """How well each pair of classes is told apart: the tables of figure 2."""
    scans, data = _scans(setup)
    result = ido.fmri.decode(
        scans,
        classes=[*OBJECTS, NOISE],
        contrasts="pairs",
        evaluate="632plus",
        n_resamples=100,
        permutations=199,
        **_PAPERS_MODEL,
        **setup.options,
    )
    table = _with_kinds(result.tables["accuracy"])
    against_noise = span(table.loc[table["kind"] == _AGAINST_NOISE, "balanced_accuracy"], ".0%")
    between = span(table.loc[table["kind"] == _BETWEEN_OBJECTS, "balanced_accuracy"], ".0%")
    claim = Claim(
        "Single volumes tell chairs, faces and houses apart (73 to 80% correct), and each from noise "
        "(84 to 99%).",
        f"Objects were told apart at {between}, and from noise at {against_noise}. The largest "
        f"corrected p was {table['p_corrected'].max():.3f}.",
        data,
        "Every pair decodes, at a corrected p of 0.05.",
        bool((table["p_corrected"] <= 0.05).all()),
    )
    text = "Robust PCA to 40 components, then LDA, scored by the .632+ bootstrap over whole runs."
    figure = chart(
        table,
        "Each pair's accuracy, with its 95% interval.",
        x="contrast",
        series="kind",
        xlabel="Contrast",
        **_ACCURACY,
    )
    return Part("Decoding objects", text, [figure], [claim], result.warnings)


def bootstrap(setup: Setup) -> Part:
    """The paper's bootstrap of single volumes, beside its null."""
    scans, data = _scans(setup, SIMULATED)
    pair = scans.take(np.isin(np.asarray(scans.state), ["chair", "face"]))
    table = _bootstrap_accuracies(pair, setup)
    volumes, null_volumes, whole, null_whole = table["balanced_accuracy"]
    claim = Claim(
        "The .632+ bootstrap of single volumes measures how well a pattern generalises.",
        f"On labels that mean nothing it gave {null_volumes:.0%}, against {volumes:.0%} on the true "
        f"ones. Resampling whole runs gave {null_whole:.0%} and {whole:.0%}.",
        data,
        "Meaningless labels score under 60%.",
        bool(null_volumes < 0.6),
    )
    text = (
        "Chair against face, by plain PCA and LDA. Meaningless labels swap the two blocks in half of the "
        "runs. Neighbouring volumes share their noise, so a volume that is left out has near copies "
        "among those that are kept."
    )
    caption = "Accuracy on the true labels, and its mean and range over eight meaningless labellings."
    return Part(
        "The volume bootstrap and its null",
        text,
        [chart(table, caption, x="resampled", series="labels", xlabel="What was resampled", **_ACCURACY)],
        [claim],
    )


def _bootstrap_accuracies(pair: ido.Trials, setup: Setup) -> pd.DataFrame:
    """The mean and range of the accuracy, for each unit of resampling, on true and on meaningless labels."""
    runs = np.asarray(pair.group_codes)
    is_face = np.asarray(pair.state) == "face"
    rng = generator(setup.seed, "swaps")
    labellings = [("true", is_face)]
    for _ in range(_N_MEANINGLESS):
        swapped = rng.permutation(runs.max() + 1) % 2 == 1  # half of the runs
        labellings.append(("meaningless", is_face ^ swapped[runs]))
    cases = [(unit, kind, labels) for unit in ("volumes", "runs") for kind, labels in labellings]
    model = make_pipeline(PCA(_N_COMPONENTS, random_state=0), LinearDiscriminantAnalysis())

    def score(case: tuple[str, str, np.ndarray]) -> tuple[str, str, float]:
        unit, kind, labels = case
        groups = runs if unit == "runs" else None
        estimate = ido.bootstrap_632plus(
            model, pair.features, labels, groups=groups, n_resamples=30, seed=setup.seed
        )
        return unit, kind, estimate.accuracy

    rows = run_each(score, cases, jobs=setup.jobs, description="Resampling")
    table = pd.DataFrame(rows, columns=["resampled", "labels", "accuracy"])
    accuracies = table.groupby(["resampled", "labels"], sort=False)["accuracy"]
    return accuracies.agg(balanced_accuracy="mean", low="min", high="max").reset_index()


def tasks(setup: Setup) -> Part:
    """How decoding differs between delayed matching and passive viewing."""
    result = ido.fmri.decode(
        simulated_scans(setup.seed, ("matching", "passive"), n_blocks=5),
        task="task",
        contrasts="pairs",
        permutations=0,
        **_PAPERS_MODEL,
        **setup.options,
    )
    comparison = _with_kinds(result.tables["comparison"])
    against_noise = comparison[comparison["kind"] == _AGAINST_NOISE]
    between = comparison[comparison["kind"] == _BETWEEN_OBJECTS]
    gains = 100 * against_noise["difference"]  # percentage points
    changes = 100 * between["difference"]
    claim = Claim(
        "Delayed matching raises object against noise by 12 to 15 points over passive viewing, and "
        "leaves object against object within 3.",
        f"The pairs against noise changed by {span(gains, '+z.0f')} points, and the others by "
        f"{span(changes, '+z.0f')}.",
        PLANTED,
        "Every pair against noise gains reliably, and the others' mean absolute change is under half "
        "the mean gain.",
        bool((against_noise["low"] > 0).all() and 2 * changes.abs().mean() < gains.mean()),
    )
    table = _with_kinds(result.tables["accuracy"])
    figure = chart(
        table,
        "Accuracy in each task, with one run left out, and 95% intervals.",
        x="contrast",
        series="task",
        xlabel="Contrast",
        **_ACCURACY,
    )
    return Part(
        "Comparing tasks",
        "Haxby's scans have one task, so these are always simulated.",
        [figure],
        [claim],
        result.warnings,
    )


def transfer(setup: Setup) -> Part:
    """Whether one object's pattern against noise serves for another."""
    scans, data = _scans(setup)
    result = ido.fmri.decode(
        scans,
        classes=[*OBJECTS, NOISE],
        contrasts="pairs",
        transfer=True,
        permutations=0,
        **_PAPERS_MODEL,
        **setup.options,
    )
    table = result.tables["transfer"]
    table = table[table["train_contrast"].str.contains(NOISE) & table["test_contrast"].str.contains(NOISE)]
    # Every object sorts before the noise, and so is the first word of its contrast.
    table = table.assign(
        trained=table["train_contrast"].str.split().str[0],
        tested=table["test_contrast"].str.split().str[0],
    )
    same = table["trained"] == table["tested"]
    own = table.loc[same, "balanced_accuracy"]
    other = table.loc[~same, "balanced_accuracy"]
    claim = Claim(
        "The patterns of objects against noise are essentially exchangeable.",
        f"Each scored {span(own, '.0%')} on its own object, and {span(other, '.0%')} on the others.",
        data,
        "Transfer costs under 10 points on average.",
        bool(own.mean() - other.mean() < 0.1),
    )
    figure = chart(
        table,
        "Each classifier, by the object that it was trained on, with 95% intervals.",
        x="tested",
        series="trained",
        xlabel="Object tested against noise",
        **_ACCURACY,
    )
    return Part(
        "Transfer between objects",
        "Each classifier of one object against noise is tested on the others, in runs that it has not seen.",
        [figure],
        [claim],
        result.warnings,
    )


def removal(setup: Setup) -> Part:
    """What removing the chairs' axis costs the other classifications: figure 3."""
    scans, data = _scans(setup, n_blocks=2, overlap=1.7)
    result = ido.fmri.decode(
        scans, classes=OBJECTS, overlap=True, permutations=0, **_PAPERS_MODEL, **setup.options
    )
    table = result.tables["overlap"]
    table = table[
        table["removed"].isin(["chair vs others", "random"])
        & (table["method"] == "refit")
        & ~table["contrast"].str.contains("others")
    ]
    chair = table[table["removed"] == "chair vs others"].set_index("contrast")
    unrelated = chair.loc["face vs house"]
    related = chair.drop(index="face vs house")["change"]
    claim = Claim(
        "Removing the chairs' axis costs other classifications a little, but reliably: the objects' "
        "patterns overlap.",
        f"Face against house changed by {100 * unrelated['change']:+.1f} points "
        f"({100 * unrelated['low']:+.1f} to {100 * unrelated['high']:+.1f}), and the pairs with chairs "
        f"by {span(100 * related, '+.1f')}.",
        data,
        "Face against house falls, and its 95% interval excludes no change.",
        bool(unrelated["high"] < 0),
    )
    text = (
        "The axis is learned on the training runs and projected out, and each pair is fitted again. Only "
        "face against house leaves chairs out, so it is the test of overlap."
    )
    figure = chart(
        table,
        "The change after each removal, with 95% intervals.",
        x="contrast",
        y="change",
        series="removed",
        xlabel="Contrast",
        ylabel="Change in accuracy (proportion)",
        line=0,
    )
    return Part("Removing a subspace", text, [figure], [claim], result.warnings)
