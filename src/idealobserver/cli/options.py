"""The options that verbs share, each declared once.

A verb's options are an `option_set` that inherits from these. A field gives an option's keyword, type and
default, and the docstring gives its help, which a verb's own docstring may reword. So a new field here
reaches the help and the public function of every verb below it.
"""

import re
from dataclasses import dataclass
from inspect import cleandoc
from pathlib import Path
from typing import Annotated, Literal, TypeVar, dataclass_transform

from cyclopts import Group, Parameter

from idealobserver.cli.keywords import AlsoKeyword, Entries

SEVERAL = Parameter(consume_multiple=True)
Options = TypeVar("Options")


@dataclass_transform(kw_only_default=True, frozen_default=True)
def option_set(cls: type[Options]) -> type[Options]:
    """Make a dataclass whose fields are flags of their own: ``--seed``, and not ``--options.seed``."""
    # Every command makes all these classes as it starts, so they get no methods that nobody calls.
    # Only the type checker holds them frozen, and `==` compares identities: use `keywords` for values.
    as_dataclass = dataclass(kw_only=True, eq=False, repr=False)
    flatten = Parameter(name="*")
    if cls.__doc__:
        cls.__doc__ = _unwrapped(cls.__doc__)
    return flatten(as_dataclass(cls))


def _unwrapped(docstring: str) -> str:
    """Put each option's description on one line, or the help would break it where the source does."""
    indented_lines = r"(\n {4}.+)+"
    return re.sub(indented_lines, lambda found: "\n    " + " ".join(found[0].split()), cleandoc(docstring))


def panel(title: str, *, last: bool = False) -> Parameter:
    """Put options in a panel of the help, below the verb's own. Panels are in the order of their titles."""
    return Parameter(group=Group(title, sort_key=int(last)))


TABLE = panel("Columns and trials")
DESIGN = panel("Design")
RESAMPLING = panel("Resampling")
RUNNING = panel("Running", last=True)

Words = Annotated[list[str] | None, SEVERAL]
Numbers = Annotated[list[float] | None, SEVERAL]
WholeNumbers = Annotated[list[int] | None, SEVERAL]
Paths = Annotated[list[Path] | None, SEVERAL]

Tables = Annotated[
    list[Path],
    Parameter(help="Your trials, as text, Excel, JSON, MATLAB, R, Parquet or SPSS. Several are stacked."),
]
By = Annotated[
    Words,
    TABLE,
    Parameter(
        help="One analysis for each group in these columns. Unless participants are known, group means are "
        "taken over the levels of the first column."
    ),
]
# Each verb gives these its own default.
Out = Annotated[Path, RUNNING, AlsoKeyword("folder")]
Permutations = Annotated[int, RESAMPLING, Parameter(name="--permutations")]
RESAMPLES = Parameter.combine(RESAMPLING, Parameter(name="--resamples"))


@option_set
class RunOptions:
    """What every verb takes.

    Parameters
    ----------
    out
        The folder for the report and tables: new, empty, or with an earlier result to replace.
    seed
        The seed of everything random.
    jobs
        How many workers to use: by default 1, and -1 is one per core. The result does not depend on it.
    """

    out: Annotated[Path | None, RUNNING, AlsoKeyword("folder")] = None
    seed: Annotated[int, RUNNING] = 0
    jobs: Annotated[int | None, RUNNING] = None


@option_set
class ClusterOptions(RunOptions):
    """What a verb takes whose work can go to other machines.

    Parameters
    ----------
    cluster
        The address of a dask scheduler whose workers do the work.
    """

    cluster: Annotated[str | None, RUNNING] = None


@option_set
class TableOptions:
    """What a verb takes that reads trials from a table.

    Parameters
    ----------
    derive
        Columns to make first, each as "NAME=EXPRESSION", such as "signed=right - left".
    where
        Keep only trials that meet each COL=V1,V2 or expression, such as "0.1 < rt < 2".
    """

    derive: Annotated[Words, TABLE] = None
    where: Annotated[Words, TABLE] = None


@option_set
class ResponseOptions(TableOptions):
    """What a verb takes that reads an observer's responses.

    Parameters
    ----------
    response
        The column of responses, with two values.
    positive
        The response that positive weights favour. By default the later in sort order.
    """

    response: Annotated[str | None, TABLE] = None
    positive: Annotated[str | None, TABLE] = None


@option_set
class ObserverOptions(ResponseOptions, ClusterOptions):
    """What the verbs of the observer model take: credit, threshold, template and fuse.

    Parameters
    ----------
    by
        Factors, within or between participants. Each participant is analysed in each condition, and the
        conditions are compared over participants.
    participant
        The column of participants. By default one with a usual name is found. Give none to pool everyone.
    covariate
        Columns with one number for each participant, such as age, whose effects are tested.
    position
        In a file with several rows per trial, the columns that number those rows, such as the frame.
    block
        The column of blocks, runs or sessions. History does not reach across them.
    history
        Also fit the influence of the responses and states of this many earlier trials. The rows must be in
        the order in which the trials were run.
    control
        Columns whose influence is fitted and so held constant, but which do not count as features.
    """

    position: Annotated[Words, TABLE] = None
    by: Annotated[Words, DESIGN] = None
    participant: Annotated[str | None, DESIGN] = None
    covariate: Annotated[Words, DESIGN] = None
    block: Annotated[str | None, DESIGN] = None
    history: Annotated[int | None, DESIGN] = None
    control: Annotated[Words, DESIGN] = None


@option_set
class ResponseTypeOptions:
    """What a verb takes whose responses need not be binary: credit, template and fuse.

    Parameters
    ----------
    response_type
        Ratings are ordinal, and a choice among several is nominal. By default two values are binary, and many
        numbers continuous.
    period
        The angle after which responses repeat, such as 360, or 180 for orientations. It makes them circular.
    """

    response_type: Annotated[
        Literal["binary", "ordinal", "nominal", "continuous", "circular"] | None, TABLE
    ] = None
    period: Annotated[float | None, TABLE] = None


@option_set
class ParameterOptions:
    """What a verb takes whose parameters have names: credit, threshold and fuse.

    Parameters
    ----------
    fix
        Hold parameters at values, as NAME=VALUE, and test whether the data reject each value.
    common
        Parameters that take one value in all of a participant's conditions. Each such constraint is tested.
    """

    fix: Annotated[Words, DESIGN, Entries("NAME=VALUE")] = None
    common: Annotated[Words, DESIGN] = None


@option_set
class AccuracyOptions(ObserverOptions):
    """What a verb takes that can do with knowing only whether each response was correct.

    Parameters
    ----------
    correct
        In place of --response, the column of 1/0, true/false or correct/incorrect.
    """

    correct: Annotated[str | None, TABLE] = None


@option_set
class FeatureOptions(AccuracyOptions):
    """What a verb takes that weighs the features of each trial: credit and template.

    Parameters
    ----------
    state
        The column of true states: what was really shown on each trial.
    state_map
        The correct response for each state, as STATE=RESPONSE, where their labels differ.
    level
        The column of signal strength. By default one with a usual name is found. Give none to use no column.
    n_permutations
        Permutations for the p-values.
    """

    state: Annotated[str | None, TABLE] = None
    state_map: Annotated[Words, TABLE, Parameter(name="--map"), Entries("STATE=RESPONSE")] = None
    level: Annotated[str | None, TABLE] = None
    n_permutations: Permutations = 1000
