"""Any observer, on any ensemble."""

from idealobserver.core.errors import InputError, check_count
from idealobserver.core.seeds import child_seed, generator
from idealobserver.core.trials import Ensemble, Observer, Trials


def simulate(
    ensemble: Ensemble | Trials, observer: Observer, *, n_trials: int | None = None, seed: int = 0
) -> Trials:
    """Let an observer respond to stimuli.

    Parameters
    ----------
    ensemble : Ensemble or Trials
        Where the stimuli come from. Recorded trials are answered anew: each once, or ``n_trials`` of
        them drawn with replacement.
    observer : Observer
        Who responds, such as a `LinearObserver`.
    n_trials : int, optional
        How many trials to make. It is needed with an ensemble.
    seed : int
        Stimuli and responses get independent streams from it.

    Returns
    -------
    Trials
        The stimuli with the observer's responses, ready for any analysis.

    Examples
    --------
    >>> import idealobserver as ido
    >>> ido.simulate(ido.cues.GaussianTask([1.0, 0.5]), ido.LinearObserver([1.0, 0.0]), n_trials=200)
    <Trials: 200 trials, 2 features, with state and response>
    """
    if not isinstance(observer, Observer) or not isinstance(ensemble, Ensemble | Trials):
        raise InputError(
            "`simulate` takes trials or an ensemble (with `sample`), then an observer (with `respond`)."
        )
    if n_trials is not None:
        check_count("n_trials", n_trials, least=1)
    if isinstance(ensemble, Trials):
        trials = ensemble
        if n_trials is not None:
            trials = trials.take(generator(seed, "stimuli").integers(len(trials), size=n_trials))
    elif n_trials is None:
        raise InputError(
            "An ensemble has no length of its own. Say how many trials to draw, with `n_trials`."
        )
    else:
        trials = ensemble.sample(n_trials, seed=child_seed(seed, "stimuli"))
    answered = trials.with_response(observer.respond(trials, seed=child_seed(seed, "observer")))
    answered.source = {**answered.source, "simulated": type(observer).__name__}
    return answered
