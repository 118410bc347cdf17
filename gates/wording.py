"""Outside text inside our own sentences."""

from collections.abc import Sequence

_MOST_NAMED = 8
_LONGEST = 200


def printable(text: str) -> str:
    """One line, with control characters and undecodable bytes spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def code(text: str) -> str:
    """A Markdown code span that `text` cannot end."""
    shown = printable(text[:_LONGEST]).replace("`", "'") + ("…" if len(text) > _LONGEST else "")
    return f"`{shown.strip() or ' '}`"


def listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(code, names[:_MOST_NAMED])) + more
