"""The maintainers' own rules, run on added lines."""

import json
import re
from dataclasses import dataclass
from typing import Any

import re2

from gates.change import Change
from gates.evidence import Reason
from gates.globs import covers
from gates.policy import is_binary
from gates.wording import code, printable

_MOST_RULES = 1000
_MOST_LINES_SHOWN = 20
_BRACKETS_OR_ESCAPE = re.compile(r"\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\\.", re.DOTALL)


@dataclass(frozen=True)
class Rule:
    id: str
    name: str
    hard: bool
    grep: Any
    exclude_grep: Any | None
    paths: tuple[str, ...]
    exclude_paths: tuple[str, ...]
    fix: str

    def lines_in(self, change: Change) -> list[str]:
        return [
            f"{printable(file.path)}:{number}: {line.strip()[:300]}"
            for file in change
            if not is_binary(file) and not covers(file.path, self.exclude_paths)
            if not self.paths or covers(file.path, self.paths)
            for number, line in file.added
            if self.grep.search(line) and not (self.exclude_grep and self.exclude_grep.search(line))
        ]


def parse(text: str) -> list[Rule]:
    """Raises ValueError, whose message says what is wrong and where."""
    try:
        document = json.loads(text, object_pairs_hook=_any_case)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({error.msg}, line {error.lineno})") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    rules = document.get("rules") if isinstance(document, dict) else None
    if not isinstance(rules, list):
        raise ValueError('it needs the form {"rules": [...]}')
    if len(rules) > _MOST_RULES:
        raise ValueError(f"it has more than {_MOST_RULES} rules")
    parsed = []
    for number, rule in enumerate(rules, 1):
        try:
            parsed.append(_rule(rule))
        except ValueError as error:
            raise ValueError(f"in rule {number}, {error}") from None
    return parsed


def apply(rules: list[Rule], change: Change) -> tuple[list[Reason], list[str]]:
    """The hard matches as failures, and the judgement matches as things for the reviewer."""
    failures, to_check = [], []
    for rule in rules:
        if lines := "\n".join(rule.lines_in(change)[:_MOST_LINES_SHOWN]):
            heading = f"The change matches the rule {code(rule.id)}, {code(rule.name)}."
            detail = f"{lines}\nFix: {rule.fix}"
            if rule.hard:
                failures.append(Reason("shortlist", heading, detail))
            else:
                to_check.append(f"{heading}\n{detail}")
    return failures, to_check


def _any_case(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [re.sub(r"[\s_-]", "", key).lower() for key, _ in pairs]
    for key in ("rules", "severity", "grep", "excludegrep", "paths", "excludepaths"):
        if keys.count(key) > 1:
            raise ValueError(f'an object has "{key}" twice')
    return {key: value for key, (_, value) in zip(keys, pairs, strict=True)}


def _rule(rule: object) -> Rule:
    if not isinstance(rule, dict):
        raise ValueError("an object is expected")
    severity = _text(rule, "severity").strip().lower()
    if severity not in ("hard", "judgement", "judgment"):
        raise ValueError('"severity" must be "hard" or "judgement"')
    return Rule(
        id=str(rule["id"]) if type(rule.get("id")) is int else _text(rule, "id"),
        name=_text(rule, "name"),
        hard=severity == "hard",
        grep=_pattern(rule, "grep"),
        exclude_grep=_pattern(rule, "excludeGrep") if rule.get("excludegrep") else None,
        paths=_globs(rule, "paths"),
        exclude_paths=_globs(rule, "excludePaths"),
        fix=_text(rule, "fix"),
    )


def _text(rule: dict[str, Any], key: str) -> str:
    value = rule.get(key.lower())
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f'"{key}" must be given, as text')
    return value.encode(errors="replace").decode()


def _globs(rule: dict[str, Any], key: str) -> tuple[str, ...]:
    value = rule.get(key.lower()) or []
    globs = [value] if isinstance(value, str) else value
    if not isinstance(globs, list) or not all(isinstance(glob, str) for glob in globs):
        raise ValueError(f'"{key}" must be a list of globs')
    if any(re.search(r"^\^|\$$|\\|\|", glob) for glob in globs):
        raise ValueError(f'"{key}" takes globs such as src/**/*.py, not regular expressions')
    return tuple(glob.strip() for glob in globs if glob.strip())


def _pattern(rule: dict[str, Any], key: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(_BRACKETS_OR_ESCAPE.sub(_as_re2, _text(rule, key)), options)
    except re2.error as error:
        problem = error.args[0].decode(errors="replace")
        raise ValueError(f'"{key}" is not a POSIX extended expression ({problem})') from None


def _as_re2(match: re.Match[str]) -> str:
    """Where `grep -E` and RE2 read the same text differently."""
    if match[0].startswith("["):
        return match[0].replace("\\", "\\\\")
    return r"\b" if match[0] in (r"\<", r"\>") else match[0]
