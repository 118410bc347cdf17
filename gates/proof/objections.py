"""The proof's objections that stand whether or not a test proves the change."""

from collections.abc import Iterator, Sequence

from gates.proof import old_tests, red_checks
from gates.proof.observations import Proof, failures_in, name_of
from gates.proof.old_tests import ChangedTest
from gates.proof.trees import Tree
from gates.reasons import Objection, escalation
from gates.wording import code, listing

_MOST_EDITS_SHOWN = 5
_NOT_HELD = "The old tests do not hold: the change"
_FATES = {
    "new expectation": f"{_NOT_HELD} gives a new expectation to",
    "broken": f"{_NOT_HELD} breaks",
    "flaky": f"{_NOT_HELD} may break the flaky",
    "skipped": f"{_NOT_HELD} skips",
    "removed": f"{_NOT_HELD} removes",
    "repaired": "A test that was red on the base turns green only with the edits to the tests:",
}


def to_old_tests(proof: Proof, broken: Sequence[ChangedTest]) -> Iterator[Objection]:
    for fate, opening in _FATES.items():
        if tests := [test for test in broken if test.fate == fate]:
            text = f"{opening} {listing([test.name for test in tests])}."
            # The text has the names. One that a stray `.only` skips has nothing more to show.
            telling = [test for test in tests if test.message or test.edit][:_MOST_EDITS_SHOWN]
            shown = (part for t in telling for part in (t.name, t.message, t.edit) if part)
            yield escalation("old tests", text, "\n".join(shown))
    named = {test.name for test in broken}
    files = listing([*proof.plan.tests, *proof.plan.harness])
    for check in proof.green_checks:
        runs = (check.runs[tree] for tree in old_tests.OLD_TEST_TREES if tree in check.runs)
        for run in (run for run in runs if not run.green):
            others = [each for each in failures_in(run) if name_of(each) not in named]
            if others or not run.results.has_failures:
                was_green = check.runs[Tree.BASE].green
                verdict = "do not hold" if was_green else "are red on the base, and stay so"
                text = f"The old tests {verdict}: {code(run.command)} passes only with the edits"
                detail = red_checks.described(others) or run.output
                yield escalation("proof", f"{text} to {files}.", detail)
                break


def to_harness(proof: Proof) -> Iterator[Objection]:
    for check in proof.green_checks:
        run = check.runs.get(Tree.OLD_HARNESS_ON_CHANGE)
        if run and not run.green and check.runs[Tree.OLD_TESTS_ON_CHANGE].green:
            text = f"The new tests pass only with the edits to {listing(proof.plan.harness)}."
            yield escalation("proof", text, red_checks.described(failures_in(run)) or run.output)


def to_flaky_tests(proof: Proof) -> Iterator[Objection]:
    for check in proof.green_checks:
        on_base = check.runs[Tree.BASE].failed
        if names := sorted(check.flaky(Tree.CHANGE) - on_base.keys()):
            text = (
                f"A test is flaky, since it both passes and fails on the change: {listing(names)}."
            )
            yield escalation("proof", text)


def to_rewritten_files(proof: Proof) -> Iterator[Objection]:
    """Such as stale build output, or a snapshot. What is rewritten on the base too is no news."""
    for check in proof.green_checks:
        base, change = check.runs[Tree.BASE], check.runs[Tree.CHANGE]
        if change.rewrote is None:
            text = f"It could not be found out which files {code(check.command)} rewrites"
        elif stale := sorted(set(change.rewrote) - set(base.rewrote or ())):
            text = f"The checks rewrite {listing(stale)}"
        else:
            continue
        yield escalation("proof", f"{text}, so what passed is not what is committed.")
