"""What all of a subject's regions share: the tasks, their contrasts and labellings, and the links."""

from dataclasses import dataclass
from typing import Any

from idealobserver.core.trials import Trials
from idealobserver.fmri.decoding.evaluation import Plan
from idealobserver.fmri.decoding.families import Family, in_families
from idealobserver.fmri.decoding.models import Model
from idealobserver.fmri.decoding.scores import Score
from idealobserver.fmri.layout import Contrast, Layout
from idealobserver.fmri.links.link import Link
from idealobserver.fmri.links.reading import Behaviour, pair_link, read_answers, response_classes
from idealobserver.fmri.regions import Row
from idealobserver.fmri.selection import Selected


@dataclass(frozen=True)
class Task:
    """One task's contrasts.

    Attributes
    ----------
    contrasts : list of Contrast
        Those that were asked for, in the order of the tables.
    whole : Contrast
        That of all the classes, which gives the evidence whether or not it was asked for.
    families : list of Family
        All of those, with their labellings.
    links : list of (Contrast, Link)
        One for each pair, if there are responses.
    """

    number: int
    contrasts: list[Contrast]
    whole: Contrast
    families: list[Family]
    links: list[tuple[Contrast, Link]]

    @property
    def mapped(self) -> list[Contrast]:
        """The contrasts of two classes, which have one map each."""
        return [contrast for contrast in self.contrasts if len(contrast.classes) == 2]

    @property
    def decoded(self) -> list[Contrast]:
        """The contrasts of all the families."""
        return [contrast for family in self.families for contrast in family.contrasts]

    def in_order(self, scores: list[Score]) -> list[Score]:
        """The scores of the contrasts that were asked for, in the order of the tables."""
        by_name = {score.contrast.name: score for score in scores}
        return [by_name[contrast.name] for contrast in self.contrasts]


@dataclass(frozen=True)
class Design:
    """What is decoded, and how. It holds no patterns, so it is cheap to send to a worker.

    Attributes
    ----------
    has_training_set : bool
        Whether the user chose one. It is then the first task, and the test set is the second.
    labels_drift : bool
        Whether the labels are single trials' responses, and so not in random order.
    trials : dict
        The columns that name each decoded row in the table ``evidence``.
    """

    model: Model
    plan: Plan
    layout: Layout
    tasks: list[Task]
    has_training_set: bool
    labels_drift: bool
    trials: dict[str, Any]

    @property
    def analyses(self) -> list[tuple[Task, Task]]:
        """For each set of rows of ``accuracy``, the task that is trained on and the one that is tested."""
        if self.has_training_set:
            return [(self.tasks[0], self.tasks[1])]
        return [(task, task) for task in self.tasks]

    def task_cell(self, task: Task) -> Row:
        """What names a task in its rows."""
        return {} if self.has_training_set else self.layout.task_cell(task.number)


def design_of(
    trials: Trials, selected: Selected, model: Model, plan: Plan, behaviour: Behaviour
) -> tuple[Design, list[str]]:
    """The design, and a note of any trials that have no part in the links."""
    layout = selected.layout
    notes = []
    if behaviour.response is not None:
        answers = read_answers(trials, selected, behaviour)
        responses = response_classes(answers, behaviour.state_map)
        notes = answers.notes(responses >= 0)

    tasks = []
    for number in range(len(layout.task_names)):
        contrasts = layout.contrasts(number, selected.classes, plan.contrasts)
        [whole] = layout.contrasts(number, selected.classes, ["all"])
        families = in_families(layout, contrasts, plan.permutations, plan.seed)
        if contrasts[-1].name != whole.name:
            families += in_families(layout, [whole], permutations=0, seed=plan.seed)
        links = []
        if behaviour.response is not None:
            pairs = layout.contrasts(number, selected.classes, ["pairs"])
            links = [(pair, pair_link(answers, responses, pair)) for pair in pairs]
        tasks.append(Task(number, contrasts, whole, families, links))

    design = Design(
        model,
        plan,
        layout,
        tasks,
        selected.roles.has_training_set,
        selected.labels_may_drift,
        selected.trial_columns(trials),
    )
    return design, notes
