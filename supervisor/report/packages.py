"""The packages that a change adds or changes, as Markdown blocks."""

from collections.abc import Sequence

from supervisor.report.excerpts import ExcerptLimits
from supervisor.report.record import Package
from supervisor.report.text import span


def listed(packages: Sequence[Package], limits: ExcerptLimits) -> list[str]:
    if not packages:
        return []
    blocks = ["### Dependencies"]
    if any(package.old is None for package in packages):
        blocks.append("A new package makes the change high-risk: make sure that you trust each.")
    return blocks + limits.each(packages, lambda package: [_line(package)])


def _line(package: Package) -> str:
    name, where = span(package.name), span(package.path)
    if package.old is None:
        return f"- New: {name}{f' {span(package.new)}' if package.new else ''}, in {where}"
    old, new = span(package.old or "*"), span(package.new or "*")
    return f"- Changed: {name} from {old} to {new}, in {where}"
