import copy
from dataclasses import dataclass, field, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gates import verdict
from gates.policy import Policy
from gates.proof.assessment import assess, wanted_runs
from gates.proof.facts import Facts
from gates.proof.trees import Tree
from gates.reasons import Reason
from gates.review import feedback
from gates.review.findings import Finding, Reproduced, Review, to_run_again
from gates.review.intake import is_high_risk, missing_info
from gates.review.objections import to_review
from gates.review.questions import INTAKE, PRE_CHECK, Answer, checked_answer, finding_questions
from gates.runs import CheckRun, Need
from gates.verdict import Evidence
from tests.gates.changes import file

GREEN = CheckRun("test", "tree", 0, 1.0, "ok")
RED = replace(GREEN, exit_code=1, output="AssertionError")
LACKING = replace(RED, needs=(Need("allowed_hosts", "api.example.com"),))
RANK = {"failed": 0, "escalated": 1, "passed": 2}


def answer(name, confidence=0.95, **chances):
    chances = {key.lstrip("_"): chance for key, chance in chances.items()}
    return {name: checked_answer((INTAKE | PRE_CHECK)[name], chances, confidence)}


@dataclass
class Runs:
    """A check that names no tests, by its run on each tree. tests/gates/proof has the others."""

    paths: tuple = ("test_a.py", "Makefile", "a.py")
    on: dict = field(
        default_factory=lambda: (
            dict.fromkeys(Tree, GREEN)
            | dict.fromkeys((Tree.NEW_TESTS_ON_BASE, Tree.SOURCES_EMPTIED), RED)
        )
    )

    def assessed(self, demand):
        facts = Facts(tuple(map(file, self.paths)), Policy(), ("test",), demand=demand)
        while made := {t: self.on[t.tree] for t in wanted_runs(facts) if self.on[t.tree]}:
            facts.runs |= made
        return assess(facts)


def decide(evidence):
    proof = evidence.proof and evidence.proof.assessed(evidence.demand)
    return verdict.decide(replace(evidence, proof=proof), Policy())


def good():
    """With `Runs` in place of its proof, until it is decided."""
    return Evidence(
        judged=True,
        intake=answer("clarity", clear=1)
        | answer("kind", bug=1)
        | answer("risk", _0=1)
        | answer("untestable", false=1),
        guard_failures=[],
        proof=Runs(),
        pre_check=answer("addresses", yes=1) | answer("unrelated", none=1) | answer("tests", _3=1),
        review=Review("model", []),
    )


def setting(**fields):
    return lambda evidence: vars(evidence).update(copy.deepcopy(fields))


def in_proof(**runs):
    """Each tree's run, by the tree's key. None takes it away."""

    def change(evidence):
        for tree in Tree:
            if evidence.proof and tree.key in runs:
                evidence.proof.on[tree] = runs[tree.key]

    return change


def changing(*paths):
    return lambda evidence: evidence.proof and setattr(evidence.proof, "paths", paths)


def together(*steps):
    return lambda evidence: [step(evidence) for step in steps]


def answering(stage, given):
    return lambda evidence: (getattr(evidence, stage) or {}).update(given)


def finding(severity, chance):
    def add(evidence):
        if review := evidence.review:
            review.chances |= {} if chance is None else {len(review.findings): chance}
            review.chances_to_stop[len(review.findings)] = 1
            review.findings.append(Finding("a.py", 1, severity, "Title", "Detail"))

    return add


def adding(field, item):
    return lambda evidence: (
        (getattr(evidence, field) is None) or getattr(evidence, field).append(item)
    )


def decided(*steps):
    evidence = good()
    for step in steps:
        step(evidence)
    return decide(evidence)


NO_FAILURE = in_proof(new_tests_on_base=GREEN)
NO_TEST_FILE = changing("a.py")
NO_SOURCE = changing("test_a.py", "Makefile")
NOT_DUE = answering("intake", answer("untestable", true=0.5, false=0.5))
KEYLESS = setting(judged=False, intake=None, pre_check=None, review=None)
REWRITES = in_proof(change=replace(GREEN, rewrote=("a.py",)))
RED_ON_BASE = in_proof(baseline=RED)


@pytest.mark.parametrize(
    ("steps", "verdict", "proven"),
    [
        ([], "passed", True),
        ([KEYLESS], "passed", True),
        ([adding("guard_failures", Reason("guards", "No."))], "failed", True),
        ([in_proof(change=RED)], "failed", False),
        ([in_proof(change=replace(GREEN, limit="time"))], "failed", False),
        ([in_proof(change=LACKING)], "escalated", False),
        ([NO_FAILURE], "failed", False),
        ([NO_FAILURE, NOT_DUE], "passed", False),
        ([NO_FAILURE, answering("intake", answer("kind", refactor=1))], "passed", False),
        ([NO_FAILURE, NOT_DUE, in_proof(sources_emptied=GREEN)], "escalated", False),
        ([NO_FAILURE, NOT_DUE, NO_SOURCE], "escalated", False),
        ([NO_FAILURE, KEYLESS], "escalated", False),
        ([NO_TEST_FILE], "escalated", False),
        ([NO_TEST_FILE, answering("pre_check", answer("tests", _0=0.7, _1=0.3))], "failed", False),
        ([NO_TEST_FILE, KEYLESS, changing("README.md")], "passed", False),
        ([in_proof(new_tests_on_base=replace(RED, limit="time"))], "passed", True),
        ([in_proof(new_tests_on_base=replace(RED, limit="disk"))], "escalated", False),
        ([in_proof(new_tests_on_base=replace(RED, failed_setup="npm ci"))], "escalated", False),
        ([in_proof(old_tests_on_change=RED)], "escalated", False),
        ([in_proof(old_harness_on_change=RED)], "escalated", False),
        ([in_proof(old_tests_in_new_harness=RED)], "escalated", False),
        ([REWRITES], "escalated", False),
        ([REWRITES, in_proof(baseline=replace(GREEN, rewrote=("a.py",)))], "passed", True),
        ([RED_ON_BASE], "passed", True),
        ([RED_ON_BASE, in_proof(change=RED)], "escalated", False),
        ([answering("pre_check", answer("addresses", no=1))], "failed", True),
        ([answering("pre_check", answer("addresses", 0.7, yes=0.79, no=0.21))], "failed", True),
        ([answering("pre_check", answer("addresses", 0.7, yes=0.8, no=0.2))], "passed", True),
        ([answering("pre_check", answer("addresses", 0.69, no=1))], "escalated", True),
        ([answering("pre_check", answer("unrelated", some=1))], "failed", True),
        ([answering("pre_check", answer("unrelated", 0.69, none=1))], "escalated", True),
        ([finding("major", 0.5)], "failed", True),
        ([finding("blocker", 0.35)], "escalated", True),
        ([finding("blocker", None)], "escalated", True),
        ([finding("blocker", 0.34), finding("minor", None)], "passed", True),
        ([adding("doubts", Reason("judge", "Down."))], "escalated", True),
    ],
)
def test_the_table_of_verdicts(steps, verdict, proven):
    outcome = decided(*steps)
    assert (outcome.verdict, outcome.proven) == (verdict, proven)
    assert bool(outcome.reasons) == (verdict != "passed")


WORSE = [
    adding("guard_failures", Reason("guards", "No.")),
    adding("doubts", Reason("guards", "Unsure.")),
    in_proof(change=RED),
    in_proof(change=LACKING),
    in_proof(new_tests_on_base=GREEN),
    in_proof(old_tests_on_change=RED),
    in_proof(old_harness_on_change=RED),
    in_proof(sources_emptied=GREEN),
    answering("pre_check", answer("addresses", no=1)),
    answering("pre_check", answer("unrelated", some=1)),
    answering("pre_check", answer("tests", _0=1)),
    *(finding("major", chance) for chance in (0.1, 0.4, 0.9, None)),
]
CIRCUMSTANCES = [NO_FAILURE, NO_TEST_FILE, NOT_DUE, KEYLESS, RED_ON_BASE, NO_SOURCE]
HISTORIES = st.lists(st.sampled_from([*CIRCUMSTANCES * 3, *WORSE]), max_size=4)


@settings(max_examples=500)
@given(HISTORIES, st.sampled_from(WORSE))
def test_worse_evidence_never_gives_a_better_verdict(history, worse):
    before, after = decided(*history), decided(*history, worse)
    assert RANK[after.verdict] <= RANK[before.verdict]
    assert after.proven <= before.proven


MISSING = [
    *(setting(**{name: None}) for name in ("guard_failures", "proof")),
    *(setting(judged=True, **{name: None}) for name in ("intake", "pre_check", "review")),
    in_proof(change=None),
    setting(judged=True, pre_check=answer("addresses", yes=1)),
    together(changing("test_a.py", "a.py"), in_proof(old_tests_on_change=None)),
    together(NO_SOURCE, in_proof(old_harness_on_change=None)),
    together(NO_TEST_FILE, in_proof(sources_emptied=None)),
    together(changing("test_a.py", "a.py"), in_proof(new_tests_on_base=None)),
]


@settings(max_examples=500)
@given(HISTORIES, st.sampled_from(MISSING))
def test_missing_evidence_never_passes(history, missing):
    assert decided(*history, missing).verdict != "passed"


@given(HISTORIES)
def test_the_note_has_no_scores(history):
    outcome = decided(*history)
    note = feedback.note(outcome.reasons, [])
    assert all(reason.text in note for reason in outcome.reasons)
    assert "0." not in note
    assert "threshold" not in note


def test_the_same_failure_is_told_from_another_by_its_content():
    def signature(detail, tree="one"):
        return feedback.signature([Reason("checks", "It failed.", detail)], tree)

    assert signature("1 != 2 in 0.12s at 0x7f00aa11") == signature(
        "1 != 2 in 3s at 0x7f00bb22", "two"
    )
    assert signature("1 != 2") != signature("1 != 3")
    assert signature("") == signature("") != signature("", "two")


@pytest.mark.parametrize(
    ("given", "stops"),
    [
        (answer("kind", 0.1, unclear=0.4, bug=0.3, feature=0.3), True),
        (answer("clarity", 0.7, needs_info=1), True),
        (answer("clarity", 0.69, needs_info=1), False),
    ],
)
def test_needs_info(given, stops):
    assert bool(missing_info(good().intake | given, 0.7)) == stops


def test_high_risk_starts_at_one_and_a_half():
    assert is_high_risk(answer("risk", _1=0.5, _2=0.5))
    assert not is_high_risk(answer("risk", _1=0.51, _2=0.49))


@given(st.dictionaries(st.sampled_from(["yes", "partly", "no", "maybe"]), st.floats()), st.floats())
def test_an_answer_is_refused_or_sound(chances, confidence):
    try:
        found = checked_answer(PRE_CHECK["addresses"], chances, confidence)
    except ValueError:
        found = Answer({"yes": 1, "partly": 0, "no": 0}, 1)
    assert found.probabilities.keys() == {"yes", "partly", "no"}
    assert all(0 <= number <= 1 for number in (*found.probabilities.values(), found.confidence))


def shown_by(run, severity="major", command="probe"):
    return Finding("a.py", 1, severity, "Title", "Detail", command, run)


@pytest.mark.parametrize(
    ("run", "is_confirmed", "expected"),
    [
        (GREEN, True, "passed"),
        (RED, True, "failed"),
        (RED, False, "escalated"),
        (None, True, "escalated"),
        (LACKING, True, "escalated"),
        (replace(RED, exit_code=127), True, "escalated"),
        (replace(RED, limit="time"), True, "escalated"),
        (replace(RED, failed_setup="make"), True, "escalated"),
    ],
)
def test_only_a_green_command_clears_an_earlier_finding(run, is_confirmed, expected):
    earlier = [Reproduced(shown_by(run), is_confirmed)]
    assert decided(setting(earlier_findings=earlier)).verdict == expected


def test_a_finding_with_no_command_is_said_to_rest_on_the_judge():
    review = Review("model", [Finding("a.py", 1, "major", "Title", "Detail")], {0: 1}, {}, {0: 1})
    [objection] = to_review(review)
    assert objection.reason.text.endswith("by the judge, with no command to show it.")


def test_the_findings_that_stay_are_those_that_were_shown_and_not_dismissed():
    findings = [shown_by(RED, command=name) for name in ("sure", "unsure", "dismissed", "unjudged")]
    findings += [shown_by(GREEN), shown_by(RED, "minor"), shown_by(None, command="")]
    findings += [shown_by(RED, command="sure")]
    review = Review("model", findings, {0: 0.9, 1: 0.4, 2: 0.1, 4: 0.9, 6: 0.9, 7: 0.4})
    review.chances_to_stop = dict.fromkeys(review.chances, 1)
    kept = to_run_again(review.reproduced())
    assert [(each.finding.command, each.is_confirmed, each.finding.run) for each in kept] == [
        ("sure", True, None),
        ("unsure", False, None),
        ("unjudged", False, None),
    ]


@pytest.mark.parametrize(
    ("severity", "old_run", "real", "stops", "expected", "asks"),
    [
        ("minor", GREEN, 0.9, 0.9, "failed", "unasked for"),
        ("minor", GREEN, 0.9, None, "escalated", "unasked for"),
        ("blocker", GREEN, 0.9, 0.1, "passed", "unasked for"),
        ("minor", RED, 0.9, 0.9, "passed", "meant to fix"),
        ("blocker", replace(RED, seconds=9), 0.9, 0.1, "passed", "meant to fix"),
        ("major", RED, 0.9, 0.9, "failed", "meant to fix"),
        ("major", replace(RED, output="NameError"), 0.9, 0.4, "escalated", "stop the merge"),
        ("major", replace(RED, output="NameError"), 0.1, 0.9, "passed", "stop the merge"),
    ],
)
def test_the_runs_on_both_sides_choose_the_judges_question(
    severity, old_run, real, stops, expected, asks
):
    found = shown_by(None, severity).with_runs(RED, old_run)
    review = Review("model", [found], {0: real}, chances_to_stop={0: stops} if stops else {})
    assert decided(setting(review=review)).verdict == expected
    assert asks in finding_questions({0: found})["stops_0"].instructions


def test_a_review_that_was_asked_for_with_no_issue_must_be_there():
    assert decided(KEYLESS, setting(needs_review=True)).verdict == "escalated"
    assert decided(KEYLESS, setting(needs_review=True, review=Review("m", []))).verdict == "passed"
