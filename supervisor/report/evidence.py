"""One round's evidence as Markdown blocks, each of which can stand alone."""

from collections.abc import Sequence

from gates.evidence import CheckRun, Finding, Proof, Reason, Review
from supervisor.report.excerpts import Room, failing_lines
from supervisor.report.record import Round
from supervisor.report.text import cell, sentence, span

_STOPS = {
    "turns": "The fixer ran out of turns, and its work was gated as it stood.",
    "budget": "The fixer ran out of budget, and its work was gated as it stood.",
    "interrupted": "The fixer was interrupted.",
}


def reasons(found: Sequence[Reason], room: Room) -> list[str]:
    def show(reason: Reason) -> list[str]:
        quote = room.head if reason.gate == "review" else room.tail  # Prose, or a command's output.
        return [f"- {sentence(reason.text)}", *quote(reason.detail)]

    return room.each(found, show)


def checks(
    baseline: Sequence[CheckRun], on_change: Sequence[CheckRun], quoted: str, room: Room
) -> list[str]:
    """`quoted` is the output that the reasons have shown already."""
    before, after = ({run.command: run for run in runs} for runs in (baseline, on_change))
    if not (before or after):
        return []
    rows = [
        f"| {cell(command)} | {_outcome(before.get(command))} | {_outcome(after.get(command))} |"
        for command in before | after
    ]

    def show(run: CheckRun) -> list[str]:
        lines = room.tail(failing_lines(run.output))
        return [f"On the change, {span(run.command)} printed:", *lines] if lines else []

    unexplained = [run for run in on_change if not run.green and run.output.strip() not in quoted]
    table = "\n".join(["| Check | On the base | On the change |", "|---|---|---|", *rows])
    return ["### Checks", table, *room.each(unexplained, show)]


def proof(round_: Round, room: Room) -> list[str]:
    found, decision = round_.evidence.proof, round_.decision
    if decision is None:
        return []
    label = "Proven" if decision.proven else "Not proven"
    blocks = ["### Proof", f"**{label}.** {sentence(decision.proof_note)}".rstrip()]
    if found is None:
        return blocks
    runs = [(tree, run) for tree, on_tree in _proof_runs(found) for run in on_tree]
    rows = [f"| {tree} | {cell(run.command)} | {_outcome(run)} |" for tree, run in runs]
    if rows:
        blocks.append("\n".join(["| Tree | Check | Result |", "|---|---|---|", *rows]))

    def show(run: CheckRun) -> list[str]:
        lines = room.tail(failing_lines(run.output))
        return [f"On the old code, {span(run.command)} printed:", *lines] if lines else []

    red = {run.command: run for run in (*found.baseline_again, *found.new_tests_on_base)}
    return blocks + room.each([run for run in red.values() if not run.green], show)


def findings(review: Review | None, quoted: str, room: Room) -> list[str]:
    if review is None:
        return []

    def show(numbered: tuple[int, Finding]) -> list[str]:
        number, finding = numbered
        place = finding.file if finding.line is None else f"{finding.file}:{finding.line}"
        chance = review.chances.get(number)
        judged = "" if chance is None else f" (the judge: {chance:.0%} likely to be real)"
        line = f"- **{finding.severity}** at {span(place)}: {span(finding.title)}{judged}"
        return [line] if finding.detail in quoted else [line, *room.head(finding.detail)]

    # Gravest first, so that a shortened report drops the minor ones.
    order = ("blocker", "major", "minor")
    ranked = sorted(enumerate(review.findings), key=lambda pair: order.index(pair[1].severity))
    count = counted(len(ranked), "finding") if ranked else "no findings"
    return ["### Review", f"{span(review.model)} had {count}.", *room.each(ranked, show)]


def summary(round_: Round, room: Room) -> list[str]:
    words = room.head(round_.summary)
    stop = [_STOPS[round_.fixer_stop]] if round_.fixer_stop in _STOPS else []
    return ["### The fixer's summary (its own words, unchecked)", *words, *stop] if words else stop


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _proof_runs(found: Proof) -> list[tuple[str, list[CheckRun]]]:
    return [
        ("The base, a second time", found.baseline_again),
        ("The base, with the new tests", found.new_tests_on_base),
        ("The change, with the old tests", found.old_tests_on_change),
        ("The change, with the old tests and its own harness", found.old_tests_in_new_harness),
        ("The change, with the old harness", found.old_harness_on_change),
        ("The change, with its sources emptied", found.sources_emptied),
    ]


def _outcome(run: CheckRun | None) -> str:
    if run is None:
        return "not run"
    if run.failed_setup:
        return f"not run: {cell(run.failed_setup)} failed"
    if run.limit:
        return f"stopped after {run.seconds:.1f} s at a limit: {cell(run.limit)}"
    if run.green:
        return f"passed ({run.seconds:.1f} s)"
    needs = "".join(f", needs {cell(need.value)} in `{need.setting}`" for need in run.needs[:3])
    return f"failed (exit {run.exit_code}, {run.seconds:.1f} s){needs}"
