"""The table of roles. All that sets one agent apart from another is a field here."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from agents import prompts
from agents.messages import JudgeOutput, ReviewOutput


@dataclass(frozen=True, kw_only=True)
class Role:
    """What one kind of agent is told, which tools it has, and how much it may use."""

    name: str
    system_prompt: str
    file_tools: tuple[str, ...] = ()  # Claude Code's own.
    shell: str | None = None  # The description of its shell tool, if it has one.
    # The shape of its answer. A role with none ends its work by calling `finish`.
    output: type[BaseModel] | None = None
    effort: Literal["low", "medium", "high"]
    thinks: bool = True
    keeps_conversation: bool = False  # Otherwise each prompt starts a new one.
    starts_on_demand: bool = False  # Otherwise its worker starts with the run.
    max_turns: int  # The model calls that one round, one review or one question may take.
    max_output_tokens: int  # A cut stream costs all of this, and the broker holds every call to it.
    # Every call pays for the whole conversation, so it is summed up before it outgrows this.
    window_tokens: int = 100_000
    budget_share: float = 1  # The part of `max_cost_usd` that it may spend before its last turn.
    last_turn: str = ""  # What it is told to do when its turns or its money have run out.

    @property
    def edits_files(self) -> bool:
        return "Edit" in self.file_tools


FIXER = Role(
    name="fixer",
    system_prompt=prompts.FIXER,
    file_tools=("Read", "Edit", "Write", "Glob", "Grep"),
    shell=prompts.FIXERS_SHELL,
    effort="high",
    keeps_conversation=True,
    max_turns=100,
    max_output_tokens=16_000,
    budget_share=0.85,  # The reviewer and the judge get the rest, and whatever the fixer leaves.
    last_turn="In this one reply, remove any scratch files and call finish, listing what is "
    "unfinished.",
)
REVIEWER = Role(
    name="reviewer",
    system_prompt=prompts.REVIEWER,
    file_tools=("Read", "Glob", "Grep"),
    shell=prompts.REVIEWERS_SHELL,
    output=ReviewOutput,
    effort="medium",
    starts_on_demand=True,  # Started with the run, it would take a core from the first call.
    max_turns=25,
    max_output_tokens=16_000,
    window_tokens=200_000,  # Most of it is its task, which it would get again after a summary.
    last_turn="Give your findings now, through StructuredOutput.",
)
JUDGE = Role(
    name="judge",
    system_prompt=prompts.JUDGE,
    output=JudgeOutput,
    effort="low",  # The newest models always think, and that comes out of its short reply.
    thinks=False,
    max_turns=3,
    max_output_tokens=4_000,
)

ROLES = {role.name: role for role in (FIXER, REVIEWER, JUDGE)}
