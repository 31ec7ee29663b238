"""Whether a number was measured, and if not, why."""

from dataclasses import dataclass
from typing import Final, Literal, TypeAlias

OK: Final = "ok"


@dataclass(frozen=True)
class Reason:
    """Why a number is missing or doubtful. It stays a record in a table until a `Result` words it.

    Attributes
    ----------
    cause : str
        The few words with which the status begins, and which summaries quote. Code that acts on a cause
        compares it with a named constant, and never searches the sentence.
    detail : str
        What was found, and the cure. It has no final full stop.

    Examples
    --------
    >>> print(Reason("too few trials", "12, and 20 are needed"))
    too few trials: 12, and 20 are needed
    """

    cause: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.cause}: {self.detail}" if self.detail else self.cause


Status: TypeAlias = Literal["ok"] | Reason
