"""The task as the agents read it."""

import re
from dataclasses import dataclass
from pathlib import Path

from supervisor.errors import RunError
from supervisor.text_files import read_text

# About 100,000 tokens: half of the fixer's context.
MAX_CHARACTERS = 400_000


@dataclass(frozen=True)
class Issue:
    title: str
    body: str
    # What people with write access added: their comments and reviews, oldest first.
    guidance: str = ""

    def __post_init__(self) -> None:
        if len(self.text) > MAX_CHARACTERS:
            raise RunError(
                f"The issue has {len(self.text):,} characters and the limit is "
                f"{MAX_CHARACTERS:,}: shorten its logs, or commit them and name the file."
            )

    @property
    def text(self) -> str:
        guidance = f"## From the maintainers\n\n{self.guidance}" if self.guidance else ""
        return "\n\n".join(part for part in (f"# {self.title}", self.body, guidance) if part)


def read_issue(path: Path) -> Issue:
    first_line, _, body = read_text(path).strip().partition("\n")
    title = re.sub(r"^#+(\s+|$)", "", first_line).strip()
    if not title:
        raise RunError(f"{path} has no title: write `# Title` on its first line, then the issue.")
    return Issue(title, body.strip("\n"))
