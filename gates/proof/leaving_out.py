"""Which red tests may be left out of a check without asking a person.

Those that `known_failures` lists may. So may a few that fail on the base in the very same way.
"""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass

from gates.proof.facts import Check, Diagnosis
from gates.proof.following import (
    Failure,
    described,
    name_of,
    names_of,
)
from gates.reasons import Objection, escalation
from gates.results import LoadFailure
from gates.runs import CheckRun, subject_of, without_incidentals
from gates.wording import listing

MOST_LEFT_OUT_UNASKED = 5
_FILE_AND_LINE = re.compile(r"[\w./-]{1,200}\.\w{1,4}(:\d+)+|\bline \d+")


@dataclass(frozen=True)
class RedOnBoth:
    """A failure that the base has too."""

    new: Failure
    old: tuple[Failure, ...]  # In each run on the base.


def is_known(failure: Failure, patterns: Sequence[str]) -> bool:
    """A pattern stands for a test, all of its cases, its file or its folder."""
    name = name_of(failure)
    names = (name, name.partition("[")[0], failure.place)
    for pattern in patterns:
        glob = pattern.replace("[", "[[]")  # Brackets are part of many a test's name.
        if failure.place.startswith(pattern.rstrip("/") + "/") or any(
            fnmatch.fnmatchcase(each, glob) for each in names if each
        ):
            return True
    return False


def objection_to_leaving_out(
    check: Check, red_on_both: Sequence[RedOnBoth], as_typed: CheckRun, without_them: CheckRun
) -> Objection | None:
    """In a jail, red often means that a test could not run, and then it vouches for nothing."""
    if not red_on_both:
        return None
    diagnosis = check.facts.diagnoses.get(check.command, Diagnosis())
    failures = list({name_of(red.new): red.new for red in red_on_both}.values())
    unloaded = [each for each in failures if isinstance(each, LoadFailure)]
    errors = [each for each in failures if each.cause != "assertion"]
    in_all = len({*as_typed.tests, *without_them.tests, *map(name_of, failures)})
    advice = diagnosis.advice
    if unloaded:
        why = f"cannot load {names_of(unloaded)} on the base either, so those tests never ran"
    elif altered := [red.new for red in red_on_both if not _fails_alike(red)]:
        why = f"is red on the base too, but fails in another way now: {names_of(altered)}"
        advice = advice if errors else ()
    elif errors:
        why = (
            f"fails {names_of(errors)} on the base too, with an error, so that vouches for nothing"
        )
    elif lacking := sorted({name for names in diagnosis.lacking.values() for name in names}):
        why = f"fails {names_of(failures)} on the base too, perhaps for want of {listing(lacking)}"
    elif len(failures) > MOST_LEFT_OUT_UNASKED or 2 * len(failures) >= in_all:
        share = f"{len(failures):,} of its {in_all:,} tests"
        why = f"fails {share} on the base too, which is too many to leave out: {names_of(failures)}"
    else:
        return None
    text = " ".join([f"{subject_of(as_typed)} {why}.", *advice])
    return escalation("checks", text, described(failures))


def meets_the_bases_error(failure: Failure, red_on_both: Sequence[RedOnBoth]) -> bool:
    """As when no test reaches the database. A new test that fails so says nothing of the change."""
    errors = (red.old[-1] for red in red_on_both if red.old[-1].cause != "assertion")
    # As sets, since one test may meet it once more, in its clean-up.
    return bool(words := set(_words(failure))) and any(words == set(_words(e)) for e in errors)


def _fails_alike(red: RedOnBoth) -> bool:
    """Word for word. A word that differs between two runs on the base is random, and ignored."""
    new, *old = map(_words, (red.new, *red.old))
    if any(len(words) != len(new) for words in old):
        return new in old
    return all(word in was or len(set(was)) > 1 for word, *was in zip(new, *old, strict=True))


def _words(failure: Failure) -> list[str]:
    """Its messages, less what an edit elsewhere in the file or a move would change."""
    said = "\n".join([failure.message, *getattr(failure, "failures", ())])
    return _FILE_AND_LINE.sub("", without_incidentals(said)).split()
