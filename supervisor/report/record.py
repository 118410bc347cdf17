"""A run's record. Every report is a view of it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from gates.evidence import CheckRun, Decision, Evidence, Reason, Verdict
from gates.questions import Answer

EXIT_CODES: dict[Verdict, int] = {
    "passed": 0,
    "failed": 1,
    "error": 2,
    "escalated": 3,
    "needs-info": 4,
}


class _Model(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Round(_Model):
    number: int
    evidence: Evidence
    decision: Decision | None = None  # None if the run ended before the gate did.
    commit: str | None = None
    files: list[str] = Field(default_factory=list)
    lines: int = 0
    summary: str = ""  # The fixer's own words.
    fixer_stop: Literal["done", "turns", "budget", "interrupted"] | None = None


class Record(_Model):
    format_version: Literal[1] = 1
    command: Literal["run", "check"]
    result: Verdict = "error"
    reasons: list[Reason] = Field(default_factory=list)
    proven: bool = False
    high_risk: bool = False
    rounds: int = 0
    cost_usd: float = 0
    cost_by_role: dict[str, float] = Field(default_factory=dict)
    max_cost_usd: float | None = None
    branch: str | None = None  # None until there is a commit on it.
    base: str | None = None
    head: str | None = None  # The last commit made, or the one checked.
    title: str | None = None
    seconds: float = 0
    fixer_model: str | None = None
    judge: str | None = None  # The model that answered.
    notes: list[str] = Field(default_factory=list)
    intake: dict[str, Answer] | None = None
    baseline: list[CheckRun] = Field(default_factory=list)
    history: list[Round] = Field(default_factory=list)
    folder: str | None = None  # Where this record and the full logs are kept.
