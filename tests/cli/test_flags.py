"""Messages name options by keyword, and each keyword must come out as a flag that the verb has."""

import ast
import re
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.cli.keywords import flags
from idealobserver.cli.main import application, main, verbs
from idealobserver.core.options import command_line, option
from idealobserver.core.parallel import run_each

SOURCE = Path(ido.__file__).parent
TREES = {
    path.relative_to(SOURCE).as_posix(): ast.parse(path.read_text("utf-8"))
    for path in sorted(SOURCE.rglob("*.py"))
}
FLAGS = {name: flags(verb) for name, verb in verbs(application()).items()}

# The verbs that reach the files whose paths begin so. The first match counts. Any verb may reach the others.
REACHED_BY = {
    "behaviour/credit/": ["credit"],
    "behaviour/templates/": ["template"],
    "behaviour/thresholds/observers/efficiency.py": ["dots threshold", "threshold"],  # it takes their results
    "behaviour/thresholds/observers/": ["dots threshold"],
    "behaviour/thresholds/": ["threshold"],
    "checking/proposal.py": ["credit", "threshold", "fuse"],  # it names their options
    "checking/": ["check"],
    "cues/": ["fuse"],
    "dots/ideal/": ["dots threshold"],
    "dots/": [name for name in FLAGS if name.startswith("dots")],
    "energy/": [name for name in FLAGS if name.startswith("energy")],
    "fmri/decoding/": ["decode"],
    "fmri/searchlights/": ["searchlight"],
    "fmri/": ["decode", "searchlight"],
    "studies/": ["demo", "reproduce"],
}
# Keywords that no verb lets a user set, so that only Python's users meet the messages that name them.
ONLY_IN_PYTHON = {
    "behaviour/templates/stimuli.py": ["n_bubbles", "n_passes", "n_trials"],
    "cues/conflict.py": ["n_trials"],
    "cues/gaussian.py": ["n_trials"],
    "cues/mixture.py": ["n_trials"],
    "cues/observers.py": ["target"],
    "dots/percepts/": ["max_iterations", "shift_reach"],
    "energy/stimulus.py": ["n_movies"],
    "stats/detection.py": ["hits", "n_signal", "false_alarms", "n_noise"],
    # credit and decode check --axes and --components before they build these estimators.
    "stats/axes/estimator.py": ["n_components", "n_starts", "removal"],
    "stats/classifiers/estimators.py": ["n_components"],
}


def option_parameters():
    """For each function that takes the name of an option, where that argument stands."""
    found = {"option": {(0, "name")}, "check_count": {(0, "name")}, "check_choice": {(0, "name")}}
    for tree in TREES.values():
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                names = [each.arg for each in node.args.args if each.arg not in ("self", "cls")]
                if "given_as" in names:
                    found.setdefault(node.name, set()).add((names.index("given_as"), "given_as"))
    return found


def named_options(tree, parameters):
    """The keywords that a module hands, as plain strings, to those functions or as any `given_as`."""
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        function = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
        where = parameters.get(function, set())
        arguments = [call.args[index] for index, _ in where if index < len(call.args)]
        keywords = {"given_as"} | {keyword for _, keyword in where}
        arguments += [each.value for each in call.keywords if each.arg in keywords]
        for argument in arguments:
            branches = [argument.body, argument.orelse] if isinstance(argument, ast.IfExp) else [argument]
            for branch in branches:
                if isinstance(branch, ast.Constant) and isinstance(branch.value, str):
                    switched_off = function == "option" and ast.unparse(call.args[-1]) == "False"
                    yield branch.value, (False if switched_off else None)


def is_a_flag(verb, keyword, value):
    with command_line(FLAGS[verb]):
        return option(keyword, value).strip("`") in FLAGS[verb].values()


def test_every_option_that_a_message_names_is_a_flag_of_a_verb_that_reaches_it():
    parameters = option_parameters()
    unknown = set()
    for file, tree in TREES.items():
        reaching = next((names for start, names in REACHED_BY.items() if file.startswith(start)), FLAGS)
        exempt = [word for start, words in ONLY_IN_PYTHON.items() if file.startswith(start) for word in words]
        for keyword, value in named_options(tree, parameters):
            if keyword not in exempt and not any(is_a_flag(verb, keyword, value) for verb in reaching):
                unknown.add(f"{file}: {keyword}")
    assert not unknown, "\n".join(sorted(unknown))


@pytest.mark.parametrize(
    ("verb", "keyword", "flag"),
    [
        ("credit", "state_map", "--map"),
        ("credit", "n_permutations", "--permutations"),
        ("credit", "folder", "--out"),
        ("dots fit", "table", "--responses"),
        ("dots fit", "positions", "--positions"),
        ("energy features", "fps", "--fps"),
        ("energy bands", "fps", "--frame-rate"),
        ("reproduce", "name", "NAME"),
    ],
)
def test_a_keyword_is_spelled_as_the_running_verb_declares_it(verb, keyword, flag):
    with command_line(FLAGS[verb]):
        assert option(keyword) == f"`{flag}`"


def test_a_switch_that_turns_a_keyword_off_is_spelled_as_declared():
    with command_line(FLAGS["dots threshold"] | FLAGS["credit"]):
        assert (option("exact", False), option("bias", False)) == ("`--simulate`", "`--no-bias`")


@pytest.mark.parametrize(
    ("words", "flag"), [("features", "--fps"), ("velocity --pixels-per-degree 20", "--frame-rate")]
)
def test_frames_without_a_rate_ask_for_the_running_verbs_flag(words, flag, capsys):
    np.save("movie.npy", np.random.default_rng(0).random((1, 16, 16, 16)))
    with pytest.raises(SystemExit):
        main(["energy", *words.split(), "movie.npy"])
    assert re.findall(r"--[\w-]+", capsys.readouterr().err) == [flag]


def test_one_fault_is_told_with_the_flag_on_the_command_line_and_the_keyword_in_python(capsys):
    table = pd.DataFrame({"seen": [1, None, 2] * 9, "felt": [None, 1, 3] * 9, "said": [0, 1, 1] * 9})
    table.to_csv("t.csv", index=False)
    with pytest.raises(SystemExit):
        main(["fuse", "t.csv", "--cues", "seen", "felt", "--response", "said", "--max-conflict=-1"])
    typed = capsys.readouterr().err
    with pytest.raises(ido.InputError, match="`max_conflict`") as called:
        ido.cues.fuse("t.csv", cues=["seen", "felt"], response="said", max_conflict=-1.0)
    assert typed == f"Error: {called.value}\n".replace("`max_conflict`", "`--max-conflict`")


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_name_options_as_their_caller_would(backend):
    def names():
        return run_each(option, ["max_conflict", "folder"], jobs=2, description="Naming")

    with joblib.parallel_config(backend):
        with command_line(FLAGS["fuse"]):
            assert names() == ["`--max-conflict`", "`--out`"]
        assert names() == ["`max_conflict`", "`folder`"]


def strings(tree):
    """A module's strings, without its docstrings."""
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            yield node.value


def test_no_library_code_spells_a_flag():
    spelled = {
        f"{file}: {flag}"
        for file, tree in TREES.items()
        if not file.startswith(("cli/", "core/options.py"))
        for text in strings(tree)
        if text != "excluded by --where "  # a value in the table `dropped`, before its column
        for flag in re.findall(r"(?<![\w-])--[a-z][\w-]*|`--$", text)
    }
    assert not spelled, "\n".join(sorted(spelled))
