"""The sections of the report of `decode`."""

from idealobserver.core.result import Result
from idealobserver.fmri.decoding.group import group_table_name
from idealobserver.reporting.parts import INTERVAL, Columns, Grid, Section, dropped_section, grid

_TESTS: Columns = {**INTERVAL, "p": "p", "p, corrected": "p_corrected", "Subjects": "n_subjects"}
_ACCURACY: Columns = {
    "Contrast": "contrast",
    "Accuracy": "accuracy",
    "Balanced accuracy": "balanced_accuracy",
    **_TESTS,
    "Information (nats)": "information_nats",
}
_FURTHER: dict[str, tuple[str, str, Columns]] = {
    "transfer": (
        "Transfer",
        "A classifier trained on one task or contrast is tested on another, always on other runs. Between "
        "contrasts that share a class, that class alone can lift it above chance, so no p-value is given.",
        {
            "Trained on task": "train_task",
            "Tested on task": "test_task",
            "Trained on": "train_contrast",
            "Tested on": "test_contrast",
            "Balanced accuracy": "balanced_accuracy",
            **_TESTS,
        },
    ),
    "comparison": (
        "Comparison of tasks",
        "Each contrast's balanced accuracy in one task, less that in the other.",
        {"Other task": "other_task", "Contrast": "contrast", "Difference": "difference", **_TESTS},
    ),
    "overlap": (
        "Overlap of the contrasts' axes",
        "One contrast's axis is projected out of the patterns. If another then decodes worse after a "
        "refit, it needs that axis; if only when frozen, its classifier merely used it. A random axis "
        "is the control.",
        {
            "Removed": "removed",
            "Method": "method",
            "Contrast": "contrast",
            "Balanced accuracy": "balanced_accuracy",
            "Change": "change",
            **_TESTS,
        },
    ),
}
_CLASSES: Columns = {
    "Label": "label",
    "Decoded": "decoded",
    "Trials": "n_trials",
    "Blocks": "n_blocks",
    "Runs": "n_runs",
}


def sections(result: Result) -> list[Section]:
    """The report's sections."""
    tables = result.tables
    found = [
        Section(
            "What could be decoded",
            "Balanced accuracy is the mean of the classes' accuracies, so that a common class gains nothing. "
            "Intervals and p-values refer to it.",
            ["accuracy", "confusion"],
            grids(result, "Accuracy", "accuracy", _ACCURACY),
        )
    ]
    if "maps" in tables:
        stems = "The image files hold" if result.files else "The arrays `weights` and `patterns` hold"
        drawn = (
            ""
            if any(name.endswith("affine") for name in result.arrays)
            else " They lie on no grid, so none is drawn."
        )
        text = f"{stems} one map for each contrast of two classes, fitted to all runs.{drawn}"
        order = grids(
            result, "Order of the maps", "maps", {"Volume, from 0": "volume", "Contrast": "contrast"}
        )
        found.append(Section("Where the information lies", text, ["patterns", "weights"], order))
    for name, (title, text, columns) in _FURTHER.items():
        if name in tables:
            found.append(Section(title, text, [name], grids(result, title, name, columns)))
    return [*found, *closing_sections(result)]


def grids(result: Result, title: str, name: str, columns: Columns) -> list[Grid]:
    """A table, after its version over subjects if there is one."""
    titles = {group_table_name(name): f"{title}, over subjects", name: title}
    return [
        grid(words, source, result.tables[source], columns, _leads(result))
        for source, words in titles.items()
        if source in result.tables
    ]


def closing_sections(result: Result) -> list[Section]:
    """The classes, and the dropped trials."""
    classes = Section(
        "Classes", "The trials of each label.", [], grids(result, "Classes", "classes", _CLASSES)
    )
    return [classes, dropped_section(result.tables["dropped"], _leads(result))]


def _leads(result: Result) -> list[str]:
    return [*result.settings["by"], "region", "task"]
