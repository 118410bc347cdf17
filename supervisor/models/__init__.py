"""The models that a run uses: the fixer, the reviewer and the judge."""

from agents.messages import FixerTask
from supervisor.models.claude import Claude, open_claude
from supervisor.models.fixer import Fixer, FixerTurn
from supervisor.models.judge import Judge, open_judge
from supervisor.models.reviewer import Reviewer, reviewer_model

__all__ = [
    "Claude",
    "Fixer",
    "FixerTask",
    "FixerTurn",
    "Judge",
    "Reviewer",
    "open_claude",
    "open_judge",
    "reviewer_model",
]
