"""The packages and actions that a change adds or changes, as Markdown blocks."""

from collections.abc import Sequence

from supervisor.report.excerpts import ExcerptLimits
from supervisor.report.record import ActionBump, Package
from supervisor.report.text import span


def listed(packages: Sequence[Package], limits: ExcerptLimits) -> list[str]:
    if not packages:
        return []
    blocks = ["### Dependencies"]
    if any(package.old is None for package in packages):
        blocks.append("A new package makes the change high-risk: make sure that you trust each.")
    return blocks + limits.each(packages, lambda package: [_line(package)])


def bumped_actions(bumps: Sequence[ActionBump], limits: ExcerptLimits) -> list[str]:
    def line(bump: ActionBump) -> list[str]:
        place = span(f"{bump.path}:{bump.line}")
        return [f"- {span(bump.action)} from {span(bump.old)} to {span(bump.new)}, at {place}"]

    caution = (
        "These edits to protected workflows count as version bumps. No check ran a workflow, so "
        "nothing here shows that the new versions exist or work."
    )
    return ["### Actions", caution, *limits.each(bumps, line)] if bumps else []


def _line(package: Package) -> str:
    name, where = span(package.name), span(package.path)
    if package.old is None:
        return f"- New: {name}{f' {span(package.new)}' if package.new else ''}, in {where}"
    old, new = span(package.old or "*"), span(package.new or "*")
    return f"- Changed: {name} from {old} to {new}, in {where}"
