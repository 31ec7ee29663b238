import inspect
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Annotated

import pytest
from cyclopts import App

import idealobserver as ido
from idealobserver.cli.keywords import Entries, flags, keywords
from idealobserver.cli.main import application, main, verbs
from idealobserver.cli.options import ObserverOptions, Words, option_set


def options_of(command):
    _, bound, _ = application().parse_args(command.split(), exit_on_error=False)
    bound.apply_defaults()
    return bound.arguments["options"]


def test_flags_become_the_keywords_of_the_function():
    options = options_of(
        "credit t.csv --features a b --no-bias --permutations 19 --map s=r --where k=1,2 j=3"
    )
    assert keywords(options, without=["variance", "lapse", "shared", "axes", "drift"]) == {
        "features": ["a", "b"],
        "bias": False,
        "n_permutations": 19,
        "state_map": {"s": "r"},
        "where": ["k=1,2", "j=3"],
        "seed": 0,
    }


@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("credit t --features a", ido.credit),
        ("template t", ido.template),
        ("threshold t --level a", ido.threshold),
        ("fuse t --cues a b --response r", ido.cues.fuse),
        ("decode t", ido.fmri.decode),
        ("searchlight t", ido.fmri.searchlight),
        ("dots make", ido.dots.make),
        ("dots threshold --n-dots 9", ido.dots.threshold),
        ("dots predict t", ido.dots.predict),
        ("dots fit t", ido.dots.fit),
        ("energy make", ido.energy.make),
        ("energy velocity t", ido.energy.velocity_table),
    ],
)
def test_a_verbs_defaults_are_its_functions(command, function):
    parameters = inspect.signature(function).parameters
    for field in fields(options_of(command)):
        if field.name in parameters and field.default not in (None, MISSING):
            assert field.default == parameters[field.name].default, field.name


@pytest.mark.parametrize("name", verbs(application()))
def test_every_verb_takes_the_running_options_and_explains_each_argument(name):
    arguments = verbs(application())[name].assemble_argument_collection(parse_docstring=True)
    helps = {each.name: each.parameter.help for each in arguments if not each.children}
    assert {"--out", "--seed", "--jobs"} <= set(helps)
    assert [name for name, text in helps.items() if not text] == []
    assert [name for name, text in helps.items() if name.startswith("--") and "\n" in text] == []


def test_a_shared_option_is_one_declaration():
    @option_set
    class Shared(ObserverOptions):
        fix: Annotated[Words, Entries("NAME=VALUE")] = None

    @option_set
    class Own(Shared):
        own: int

    def verb(*, options: Own):
        return keywords(options)

    toy = App(default_command=verb, result_action="return_value")
    assert toy("--own 1 --fix bias=0 lapse=0.1") == {
        "own": 1,
        "fix": {"bias": "0", "lapse": "0.1"},
        "seed": 0,
    }
    assert flags(toy)["fix"] == "--fix"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("credit t --features a --map s", "`--map` got `s`. Write each entry as STATE=RESPONSE"),
        ("fuse t --cues a b", "--response"),
        ("decode t --no-robust", "`--no-robust` would have no effect with `--model shrinkage`"),
        ("decode t --model pca --shrinkage 0", "`--shrinkage` would have no effect with `--model pca`"),
        ("decode t --by a", "`--by` would have no effect with scans"),
        ("decode t --features a --tr 2", "`--tr` would have no effect with a table"),
        ("decode t --features a --atlas a.nii", "`--atlas` would have no effect with a table"),
        ("decode t --features a", "give `--label`, `--run`"),
        ("searchlight t --labels l --delay 0", "`--delay` would have no effect with `--labels`"),
        ("dots threshold --n-dots 9 --as-printed", "`--as-printed` would have no effect"),
        ("dots threshold --n-dots 9 --sigma 1", "`--sigma` would have no effect"),
        ("dots threshold --n-dots 9 --observer slow-smooth --assumed-coherence 1", "`--assumed-coherence`"),
        ("dots threshold --n-dots 9 --continuous --positions 9", "`--positions` would have no effect"),
        ("energy make --stimulus planar --azimuth 0", "`--azimuth` would have no effect"),
        ("energy make --velocity 1", "`--velocity` takes pairs"),
        ("energy make --duration 0.5", "`--duration` is 0.5 frames"),
        ("reproduce nothing", "`NAME` is 'nothing'"),
    ],
)
def test_options_that_do_not_go_together_are_refused_by_their_flags(command, message, capsys):
    with pytest.raises(SystemExit) as stopped:
        main([*command.split(), "--out", "out"])
    assert stopped.value.code == 2
    assert message in capsys.readouterr().err
    assert not Path("out").exists()
