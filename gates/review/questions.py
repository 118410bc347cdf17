"""What the judge is asked, what it is shown, and what counts as an answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from gates.review.findings import Finding

# Jev takes 32,000 tokens of state and question. Code runs at about three bytes a token.
STATE_BYTES = 84_000
ISSUE_BYTES = 16_000


@dataclass(frozen=True)
class Question:
    """One thing that the judge is asked. `criteria` maps each answer to its meaning.

    Its keys are the names of a choice, "0", "1"... for a score, and "true" and "false" for a noul,
    which is Jev's word for a question that is answered with yes or no.
    """

    type: Literal["choice", "score", "noul"]
    instructions: str
    criteria: Mapping[str, str]


@dataclass(frozen=True)
class Answer:
    """A probability for each key of the question's criteria, and how peaked they are."""

    probabilities: dict[str, float]
    confidence: float
    reason: str = ""  # The judge's own words. Jev gives none.

    @property
    def choice(self) -> str:
        return max(self.probabilities, key=self.probabilities.__getitem__)

    @property
    def score(self) -> float:
        return sum(int(level) * chance for level, chance in self.probabilities.items())

    @property
    def yes(self) -> float:
        return self.probabilities["true"]


def checked_answer(
    question: Question, probabilities: Mapping[str, float], confidence: float | None = None
) -> Answer:
    """Raises ValueError unless the numbers are an answer to `question`."""
    if not probabilities.keys() <= question.criteria.keys():
        raise ValueError("it chose an answer that was not offered")
    chances = {key: probabilities.get(key, 0.0) for key in question.criteria}
    if not all(0 <= chance <= 1 for chance in chances.values()):
        raise ValueError("a probability is not between 0 and 1")
    if abs(sum(chances.values()) - 1) > 0.05:
        raise ValueError("its probabilities do not add up to 1")
    if confidence is None:
        even = 1 / len(chances)
        confidence = max(0.0, (max(chances.values()) - even) / (1 - even))
    if not 0 <= confidence <= 1:
        raise ValueError("a confidence is not between 0 and 1")
    return Answer(chances, confidence)


INTAKE = {
    "clarity": Question(
        "choice",
        "Could a developer who can read the repository act on `issue` without asking its author?",
        {
            "clear": "It says what is wrong or wanted well enough to tell when the work is done.",
            "needs_info": "The behaviour, its place or the expected result is left to guess.",
        },
    ),
    "kind": Question(
        "choice",
        "What kind of work does `issue` ask for?",
        {
            "bug": "Something that exists behaves wrongly.",
            "feature": "New behaviour, or a deliberate change of behaviour.",
            "refactor": "Behaviour stays the same: structure, docs, speed or upkeep.",
            "unclear": "It asks for no change to the repository, or none that can be made out.",
        },
    ),
    "risk": Question(
        "score",
        "How much harm could a mistake in the change that `issue` asks for do?",
        {
            "0": "Little: it is local, and easy to notice and undo.",
            "1": "Some: it touches shared behaviour or a public interface.",
            "2": "Much: it touches security, permissions, money, migrations or stored data.",
        },
    ),
    "untestable": Question(
        "noul",
        "Is the change that `issue` asks for one that no ordinary automated test can show?",
        {
            "true": "It is about docs, comments, speed or configuration only.",
            "false": "A test could fail before the change and pass after it.",
        },
    ),
}

PRE_CHECK = {
    "addresses": Question(
        "choice",
        "Does `diff` do what `issue` asks for?",
        {
            "yes": "It does all of it.",
            "partly": "It does some of it, or handles only the example given.",
            "no": "It does not.",
        },
    ),
    "unrelated": Question(
        "choice",
        "Does `diff` hold changes that `issue` does not call for?",
        {
            "none": "Everything serves the issue, counting its tests, docs and changelog, or "
            "fixes a check that `gate` says was red on the base.",
            "some": "It also changes things that have nothing to do with the issue.",
        },
    ),
    "tests": Question(
        "score",
        "How well do the tests that `diff` adds or changes, inline ones too, cover `issue`?",
        {
            "0": "It adds or changes no tests.",
            "1": "It has tests, but they miss the behaviour in the issue.",
            "2": "They cover the main case.",
            "3": "They cover the main case and its edges.",
        },
    ),
}


def finding_questions(findings: Mapping[int, Finding]) -> dict[str, Question]:
    """For each, whether it is real, and apart from that, whether it must stop the merge."""
    asked = {}
    for number, finding in findings.items():
        it = f"`findings.finding_{number}`"
        asked[f"finding_{number}"] = _yes_or_no(
            f"Is {it} real, however little it may matter?",
            "The diff or the output of the finding's command shows that the code behaves so, and "
            "what the finding expects in its place is right.",
            "It is mistaken, or a matter of taste.",
        )
        asked[f"stops_{number}"] = _whether_it_stops(it, finding)
    return asked


def _whether_it_stops(it: str, finding: Finding) -> Question:
    """The judge is left only what the command's runs on the two sides have not settled."""
    if finding.is_regression:
        return _yes_or_no(
            f"The old code gets {it} right. Is that change of behaviour unasked for?",
            "`issue` does not ask for it. How rare the case is does not count.",
            "`issue` asks for this very change of behaviour. Or the old code passes only because "
            "it lacks the new feature, and the fault is harmless or lies in code that is older.",
        )
    if finding.was_there_before:
        return _yes_or_no(
            f"The old code fails {it} in the same way. Was `diff` meant to fix that?",
            "`issue` covers this case, so the change falls short.",
            "It is an old fault that `issue` does not ask to fix.",
        )
    return _yes_or_no(
        f"If {it} is real, should it stop the merge of `diff`?",
        "The change causes it or leaves it undone of `issue`, in a case that can plausibly occur.",
        "It does no harm, or it is an old fault that `issue` does not ask to fix.",
    )


def _yes_or_no(question: str, yes: str, no: str) -> Question:
    return Question("noul", question, {"true": yes, "false": no})


def issue_for_judge(issue: str) -> str:
    """The issue, or the head and the tail of a long one."""
    encoded = issue.encode(errors="replace")
    if len(encoded) <= ISSUE_BYTES:
        return issue
    head, tail = encoded[: ISSUE_BYTES * 2 // 3], encoded[-ISSUE_BYTES // 3 :]
    return (head + b"\n\n[The middle is left out.]\n\n" + tail).decode(errors="ignore")
