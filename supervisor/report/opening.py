"""How a report opens: the verdict, the one thing to do, what weakens it, and its reasons."""

import json
import re
from collections.abc import Sequence

from supervisor.report.excerpts import ExcerptLimits, failing_lines
from supervisor.report.record import ProofSummary, Reason, Record, Round
from supervisor.report.text import counted, one_line, sentence, span, spans

_QUICK = "**The old tests were not run,** only the changed ones. This is not a full check."
ADD_A_TEST = (
    "Add a test that fails without the change. If none is due, as for a refactor or a version bump,"
)
FIX_THE_BASE = (
    "A check is red on the base branch too, so it can't vouch for this change. Get it green there, "
    "or correct `checks` and `setup` in `.agent-gate.toml`."
)
_WHAT_TO_ADD = (
    "Add what is missing:\n\n"
    "- for a bug: the steps or input, what happens, and what should happen instead;\n"
    "- for a feature: how it is used, with an example and its expected result;\n"
    "- for a refactor: which code should change, and what must stay the same."
)
_AFTER_NO_CHANGE: dict[str | None, str] = {
    "already_fixed": "Close the issue if you agree, or add a case that still fails and run again.",
    "cannot_reproduce": "Add the exact steps or input to the issue, then run again.",
    "question": "Answer the question in the issue, then run again.",
    "blocked": "Remove the obstacle, or say in the issue how to avoid it, then run again.",
}
_GIVE_PROSE = ("review", "judge", "intake", "fixer")  # The others quote some output, or a diff.
_OBJECTORS = {"review": "the review", "judge": "the judge", "guards": "a guard"}
# How the notes start that have no bearing on the verdict. Any other note stays in sight.
ROUTINE_NOTES = (
    "No check is set, so this is used:",
    "From ",  # What detection takes from a workflow.
    "Commands run in the repository's root,",
    "This run uses your own Claude Code login",
    "The base has moved on, so the change was merged",
)
CACHE_NOTE = "The dependencies come from the cache"  # Its first sentence is enough here.
RED_BASE_NOTE = "is red on the base already."  # A proof says so itself, and with what result.
_QUOTED_CHARACTERS = 450  # Of all the reasons together.
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z][^`]*(?:`[^`]*`[^`]*)*$)")  # Outside a code span.
_LONGEST_LINE_TO_PASTE = 500
MOST_ITEMS = 5


def blocks(record: Record, advice: str, limits: ExcerptLimits) -> list[str]:
    verdict, last = verdict_of(record), record.last_round
    gaps = [
        *(_weaknesses(last.proof, limits) if last and last.proof else []),
        *(_skipped(last) if last else []),
    ]
    return [
        f"## {verdict}: {span(record.title, 120)}" if record.title else f"## {verdict}",
        f"**Next:** {advice}",
        *[_QUICK] * record.quick,
        *(_unfinished(last, limits) if last else []),
        *(_which_claim_holds(record) or ["**The gate:**"] * bool(last and last.unfinished)),
        *reasons_in_sight(record, limits),
        *gaps,  # After any reasons, or a reader would take them for the cause.
        *[_WHAT_TO_ADD] * (record.result == "needs-info" and not last),
        *limits.at_most(0, MOST_ITEMS).each(notes_in_sight(record), lambda n: [f"> {sentence(n)}"]),
    ]


def verdict_of(record: Record) -> str:
    verdict = record.result.replace("-", " ").capitalize()
    if record.quick:
        verdict += " (quick check)"
    elif record.result == "passed":
        verdict += ", proven" if record.proven else ", not proven"
    shown = record.last_round.proof if record.last_round else None
    if record.reasons and shown and (count := _left_out(shown)):  # Or the next lines say it.
        verdict += f", with {counted(count, 'red test')} left out"
    return verdict + " (high risk)" * record.high_risk


def next_step(record: Record) -> str:
    """One line for the command line, which may stand before the report or after it."""
    last = record.last_round
    if record.result == "needs-info":
        default = "Add the missing details to the issue, then run again."
        return _AFTER_NO_CHANGE.get(last.outcome if last else None, default)
    if record.command == "check":
        return _after_a_check(record)
    if record.branch is None:
        if record.result == "failed":
            return "Nothing was committed: say more in the issue, then run again."
        return "Nothing was committed: fix the cause, then run again."
    start = record.base[:12] if record.base else "HEAD"
    diff = span(f"git diff {start}...{record.branch}")
    care = " It is high-risk, so take extra care." if record.high_risk else ""
    return one_line(
        {
            "passed": f"Read the change with {diff}, and merge it if you agree.{care}",
            "escalated": f"Settle each objection before you merge: see {diff}.{care}",
            "failed": f"Finish the work yourself (see {diff}), or say more in the issue and rerun.",
            "error": f"Fix the cause, then run again. The work so far is in {diff}.",
        }[record.result]
    )


def lacks_a_test(record: Record) -> bool:
    """Whether that is the proof's only objection."""
    shown = record.last_round.proof if record.last_round else None
    return record.result == "escalated" and shown is not None and shown.asks_only_for_a_test


def is_held_by_the_base(record: Record) -> bool:
    """Whether it is escalated for a check that is red with and without the change."""
    on_change = (record.last_round.evidence.checks or ()) if record.last_round else ()
    red = {run.command for run in on_change if not run.green}
    is_red_on_both = any(run.command in red and not run.green for run in record.baseline)
    is_for_a_check = any(reason.gate == "checks" for reason in record.reasons)
    return record.result == "escalated" and is_red_on_both and is_for_a_check


def reasons(found: Sequence[Reason], round_: Round | None, limits: ExcerptLimits) -> list[str]:
    def show(reason: Reason) -> list[str]:
        # A log ends with what went wrong. A list of failed tests, or a diff, starts with it.
        quote = limits.tail if _quotes_a_log(reason, round_) else limits.start
        words = limits.head if reason.gate in _GIVE_PROSE else quote
        return [f"- {sentence(reason.text)}", *words(reason.detail)]

    return limits.each(found, show)


def reasons_in_sight(record: Record, limits: ExcerptLimits) -> list[str]:
    """No advice twice, and of a long log only the lines that tell. A fold has the rest."""
    last = record.last_round
    if record.result in ("needs-info", "error"):  # The reason is all that there is to read.
        return reasons(record.reasons, last, limits)
    quoting = sum(bool(reason.detail) for reason in record.reasons[:MOST_ITEMS])
    limits = limits.at_most(_QUOTED_CHARACTERS // max(quoting, 1), MOST_ITEMS)
    brief, said = [], set[str]()
    for reason in record.reasons:
        first, *rest = _SENTENCE_END.split(reason.text)
        text = " ".join([first, *(each for each in rest if each not in said)])
        said.update(rest)
        is_long_log = len(reason.detail) > limits.characters and _quotes_a_log(reason, last)
        detail = failing_lines(reason.detail) if is_long_log else reason.detail
        brief.append(Reason(reason.gate, text, detail))
    return reasons(brief, last, limits)


def _quotes_a_log(reason: Reason, round_: Round | None) -> bool:
    checks = (round_.evidence.checks or ()) if round_ else ()
    failed = tuple(test.name for run in checks for test in run.failures)
    return reason.gate in ("checks", "error") and not reason.detail.startswith(failed)


def notes_in_sight(record: Record) -> list[str]:
    has_proof = bool(record.last_round and record.last_round.proof)
    return [
        note.partition(". ")[0] + "." if note.startswith(CACHE_NOTE) else note
        for note in record.notes
        if not (note.startswith(ROUTINE_NOTES) or (has_proof and note.endswith(RED_BASE_NOTE)))
    ]


def line_to_paste(shown: ProofSummary) -> str:
    return f"known_failures = {json.dumps(shown.not_known_failures, ensure_ascii=False)}"


def _after_a_check(record: Record) -> str:
    if record.base and record.base == record.head:
        return (
            "The head is already part of the base: check out a branch with a change, name one "
            "with `--head`, or pass `--base HEAD~1` for the last commit."
        )
    if record.quick and record.result == "passed":
        return "Run `agent-gate check` without `--quick` before you merge."
    if is_held_by_the_base(record):
        return FIX_THE_BASE
    if lacks_a_test(record):
        rest = " Settle the other objections yourself." * (len(record.reasons) > 1)
        return f"{ADD_A_TEST} check again with `--kind refactor`.{rest}"
    return {
        "passed": "Review the change as usual, and merge it if you agree.",
        "escalated": "Settle each objection yourself before you merge.",
        "failed": "Fix what failed, and check again.",
        "error": "Fix the cause, then check again.",
    }[record.result]


def _unfinished(last: Round, limits: ExcerptLimits) -> list[str]:
    items = limits.each(last.unfinished, lambda item: [f"- {span(item, 500)}"])
    return ["**Unfinished,** in the fixer's own words:", *items] if items else []


def _left_out(shown: ProofSummary) -> int:
    return shown.left_out or len(shown.red_on_base)


def _weaknesses(shown: ProofSummary, limits: ExcerptLimits) -> list[str]:
    """What the verdict does not cover."""
    lines = []
    if count := _left_out(shown):
        left_out = f"**{counted(count, 'red test')} {'was' if count == 1 else 'were'} left out.**"
        line = line_to_paste(shown)
        # Many red tests are a broken install, which nobody should be led to accept.
        are_few = 0 < len(shown.not_known_failures) <= MOST_ITEMS
        if are_few and len(line) <= min(_LONGEST_LINE_TO_PASTE, limits.characters):
            accept = "To accept that, add to `.agent-gate.toml` on the base branch:"
            lines += [f"{left_out} {accept}", *limits.start(line)]
        else:
            lines.append(left_out)
    if shown.flaky_tests:
        lines.append(f"**Flaky:** {spans(shown.flaky_tests, 3)}.")
    return lines + [
        f"**Our hooks broke {span(command)},** so it ran without them and names no tests. "
        "The fault is agent-gate's: please report it."
        for command in shown.without_hooks
    ]


def _skipped(last: Round) -> list[str]:
    """A test may skip itself only in a jail. Two checks may skip the same one, so no sum."""
    runs = last.evidence.checks or []
    counts = [
        counted(count, "test") + f" in {span(run.command, 60)}" * (len(runs) > 1)
        for run in runs
        if (count := run.tests.get("skipped"))
    ]
    names = list(dict.fromkeys(name for run in runs for name in run.skipped))
    such_as = f", such as {span(names[0].partition('[')[0], 80)}" if len(names) > 1 else ""
    which = f" ({span(names[0], 80)})" if len(names) == 1 else such_as
    return [f"**Skipped by the suite:** {', '.join(counts)}{which}."] if counts else []


def _which_claim_holds(record: Record) -> list[str]:
    if not record.proven or record.result == "passed":
        return []
    objectors = dict.fromkeys(_OBJECTORS.get(reason.gate) for reason in record.reasons)
    who = "another gate" if None in objectors else " and ".join(filter(None, objectors))
    verb = "objects" if None in objectors or len(objectors) == 1 else "object"
    return [
        "**The proof holds:** the change fixes what its test tries. That does not show that it "
        f"is fit to merge, and {who or 'another gate'} {verb}:"
    ]
