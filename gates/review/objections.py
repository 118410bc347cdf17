"""What follows for the verdict from the judge's answers and the reviewer's findings."""

from collections.abc import Iterable, Iterator, Mapping

from gates.policy import Policy
from gates.reasons import Objection, escalation, fault
from gates.review.endings import FixersEnding
from gates.review.findings import Finding, Reproduced, Review
from gates.review.questions import Answer
from gates.wording import code, listing


def to_pre_check(
    answers: Mapping[str, Answer], policy: Policy, lacks_test: bool, ending: FixersEnding
) -> Iterator[Objection]:
    addresses, unrelated, tests = answers["addresses"], answers["unrelated"], answers["tests"]
    # Where the fixer has said as much itself, another round would only tell it what it knows.
    falls_short = fault if ending.claims_a_whole_fix else escalation
    why = addresses.reason
    if addresses.confidence < policy.min_confidence:
        yield escalation("judge", "The judge is not sure that this resolves the issue.", why)
    elif addresses.choice == "no":
        yield falls_short("judge", "The change does not do what the issue asks for.", why)
    elif addresses.probabilities["yes"] < policy.pass_threshold:
        yield falls_short("judge", "The change does only part of what the issue asks for.", why)
    why = unrelated.reason
    if unrelated.confidence < policy.min_confidence:
        yield escalation("judge", "The judge is not sure that all of this is called for.", why)
    elif unrelated.choice == "some":
        yield fault("judge", "The change holds edits that the issue does not call for.", why)
    if lacks_test and tests.probabilities["0"] >= policy.min_confidence:
        yield fault("judge", "The change has no test. One must fail on the old code.", tests.reason)


def to_review(review: Review) -> Iterator[Objection]:
    for number, finding in review.not_dismissed():
        what = f"The reviewer's {_named(finding)}"
        reason = review.judges_reasons.get(number)
        detail = f"{finding.title}\n{finding.detail}" + f"\n\nThe judge: {reason}" * bool(reason)
        if finding.shows_nothing:
            yield escalation("review", f"{what} is uncertain: its command shows nothing.", detail)
        elif review.is_confirmed(number):
            for_the_fixer = f"{detail}\n\n{finding.transcript}".rstrip()
            how = "" if finding.is_reproduced else " by the judge, with no command to show it"
            yield fault("review", f"{what} is confirmed{how}.", detail, for_the_fixer)
        else:
            yield escalation("review", f"{what} is uncertain.", detail)
    if review.unread:
        detail = "\n".join([review.why_unread, *review.unread])
        yield escalation("review", left_unread(review), detail)


def left_unread(review: Review) -> str:
    return f"The review ended before it had read all of {listing(review.unread)}."


def to_earlier_findings(earlier: Iterable[Reproduced]) -> Iterator[Objection]:
    """Only a green run of its command clears a finding. No later review or judge can."""
    for each in earlier:
        finding = each.finding
        if finding.run and finding.run.green:
            continue
        what = f"An earlier review's {_named(finding)}"
        detail = f"{finding.title}\n{finding.detail}\n\n{finding.transcript}".rstrip()
        if not finding.is_reproduced:
            yield escalation("review", f"{what} may stand: its command could not be run.", detail)
        elif each.is_confirmed:
            yield fault("review", f"{what} stands: its command still fails.", detail)
        else:
            yield escalation("review", f"{what} is uncertain, and its command still fails.", detail)


def _named(finding: Finding) -> str:
    place = finding.file + (f":{finding.line}" if finding.line else "")
    kind = "regression" if finding.severity == "minor" else f"{finding.severity} finding"
    return f"{kind} at {code(place)}"
