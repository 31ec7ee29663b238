"""What the package asks of a source of stimuli, and of anything that responds to them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from idealobserver.core.trials import Trials


@runtime_checkable
class Observer(Protocol):
    """Anything that responds to trials: an ideal observer, a model or a fitted person.

    One that can work out its own accuracy may also have ``accuracy(ensemble)``, which gives that or None.
    """

    def respond(self, trials: Trials, *, seed: int = 0) -> ArrayLike:
        """Give one response a trial. The same seed gives the same responses."""
        ...


@runtime_checkable
class Ensemble(Protocol):
    """Anything that samples trials.

    An ensemble that knows its ideal observer passes it to the trials that it makes, as ``ideal``. One
    that can work out an observer's accuracy may also have ``accuracy(observer)``, which gives that or None.
    """

    def sample(self, n_trials: int, *, seed: int = 0) -> Trials:
        """Draw stimuli with their true states. The same seed gives the same trials."""
        ...
