"""The proof's rules, on simulated suites. tests/corpus has them on real ones."""

import math
from dataclasses import replace
from fractions import Fraction

import pytest

from gates.policy import Policy
from gates.proof.assessment import assess
from gates.proof.facts import Demand, Diagnosis, Trial
from gates.proof.mutation import mutants_of
from gates.proof.old_tests import old_tests_of
from gates.proof.plan import plan_of
from gates.proof.trees import Tree
from gates.proof.unrun_tests import inner_packages, manifests_among
from gates.results import LoadFailure, Results
from gates.runs import Need
from tests.gates.changes import written
from tests.gates.proof.simulation import (
    COMMAND,
    FIX,
    NEW_TEST,
    PROVING,
    Check,
    assessed,
    observe,
    whole_runs,
)

OLD_FILE = "tests/test_old.py"
OLD_TEXT = "def test_old():\n    assert double(2) == 4\n"
GONE = {"change": "-", "old": "-", "mutant": "-"}
# With a changed fixture, every old test is run again as it was.
WITH_A_FIXTURE = (FIX, NEW_TEST, written("tests/conftest.py", "X = 1\n", "X = 2\n"))
ARRIVES = {"base": "-", "old tests": "-"}


def old(**outcomes):
    return {name.replace("_", " "): letters for name, letters in outcomes.items()} | {
        "place": OLD_FILE
    }


GREEN_ONES = {f"test_green_{number}": old() for number in range(12)}
RED = old() | {"*": "F"}


def suite(test_old=None, **options):
    return Check({"test_old": test_old or old(), **PROVING}, **options)


def editing_the_old_test(text, path=OLD_FILE):
    return FIX, NEW_TEST, written(path, OLD_TEXT, text, was=OLD_FILE)


def outcome(found):
    verdicts = {objection.verdict for objection in found.objections}
    return "proven" if found.proven else max(verdicts, default="passed")


def why(found):
    return " ".join(f"{each.reason.text} {each.reason.detail}" for each in found.objections)


def test_a_proof_names_its_test_and_counts_the_rest():
    found = assessed(suite())
    (test,) = found.proving
    assert (test.name, test.cause, test.message) == ("test_add", "assertion", "1 != 2")
    assert (test.runs_on_old_code, test.runs_on_change) == (6, 5)
    assert (found.proven, found.old_tests_held, found.mutation.caught) == (True, 1, 1)


def test_the_old_code_runs_the_whole_check_only_if_no_changed_test_fails_there():
    assert "old" not in whole_runs(observe(suite()))
    assert "old" in whole_runs(observe(Check({"test_old": old(), "test_add": ARRIVES})))


def test_a_new_test_that_every_check_skips_is_named():
    skips = Check({"test_old": old(), "test_add": ARRIVES | {"old": "S", "change": "S"}})
    runs = Check({"test_old": old(), "test_add": ARRIVES})
    found = assessed(skips)
    assert outcome(found) == "escalated"
    assert "the checks skip `test_add`" in why(found)
    assert "skip" not in why(assessed({"bare": skips, "with extras": runs}))
    assert outcome(assessed(skips, demand=Demand.TEST)) == "failed"


def test_a_coin_toss_gets_through_less_than_once_in_a_thousand_runs():
    """Follows every sequence of tosses that the proof can see, up to the first that differs."""

    def is_proven(on_old, on_change):
        coin = ARRIVES | {"old": on_old, "change": on_change, "mutant": "F"}
        # Were no test named on the base, a run that is started ahead and dropped could take a toss.
        return assessed(Check({"test_old": old(), "test_add": coin})).proven

    tolerated = [n for n in range(8) if is_proven("F" * n + "PF", "P")]
    assert tolerated == [6, 7]  # Only a toss that is never made.
    tolerated = [n for n in range(8) if is_proven("F", "P" * n + "FP")]
    assert tolerated == [5, 6, 7]
    # Two failures in a row are taken for a test that needs others before it, and are made up for.
    assert [n for n in range(6) if is_proven("F", "PFF" + "P" * n + "FP")] == [4, 5]
    assert Fraction(1, 2**11) + Fraction(1, 2**13) < Fraction(1, 1000)


def test_the_fixer_hears_of_mutants_without_waiting_for_the_repeats():
    found = assess(observe(suite(), preview=True), is_preview=True)
    (test,) = found.proving
    assert (test.runs_on_old_code, test.runs_on_change, found.mutation.caught) == (1, 2, 1)


def test_a_mutant_does_not_count_as_caught_by_a_test_that_later_proves_flaky():
    blind = PROVING["test_add"] | {"mutant": "P"}
    lucky = ARRIVES | {"old": "F", "change": "PPPFP", "mutant": "F"}
    found = assessed(Check({"test_add": blind, "test_lucky": lucky}))
    assert (found.proven, found.mutation.caught, found.flaky) == (False, 0, ["test_lucky"])


def test_nor_by_a_check_with_no_names_that_later_proves_flaky():
    blind = Check({"test_add": PROVING["test_add"] | {"mutant": "P"}})
    lucky = Check(exits={"old": "F", "change": "PPPF", "mutant": "F"})
    change = (FIX, NEW_TEST, written("tests/e2e.sh", "", "true\n"))
    assert outcome(assessed({"unit": blind, "sh tests/e2e.sh": lucky}, change)) == "escalated"


def test_a_catch_that_is_set_aside_does_not_keep_a_sound_test_from_the_mutants():
    racy = Check({"test_race": ARRIVES | {"old": "FFFP", "mutant": "F"}})
    assert assessed({"quick": racy, "slow": Check(PROVING, seconds=6)}).proven


def test_a_test_that_passes_only_after_others_is_repeated_with_them():
    assert assessed(Check({"test_add": PROVING["test_add"] | {"alone": "F"}})).proven
    passes_on_old_code = PROVING["test_add"] | {"alone": "F", "old": "P"}
    assert not assessed(Check({"test_add": passes_on_old_code})).proven


def test_a_busy_machine_costs_a_quick_test_no_repeat():
    (test,) = assessed(suite(seconds=2.9)).proving
    assert (test.runs_on_old_code, test.runs_on_change) == (6, 5)


def test_a_test_of_a_new_name_has_to_catch_a_mutant_itself():
    imports = PROVING["test_add"] | {"cause": "missing name", "mutant": "P"}
    found = assessed(Check({"test_add": imports, "test_other": ARRIVES | {"mutant": "F"}}))
    assert outcome(found) == "escalated"
    assert "catches no mutant" in why(found)


def test_new_data_that_only_a_new_test_names_is_not_a_fix():
    test = written("tests/test_calc.py", "", "def test_add():\n    assert load('cases/one.json')\n")
    plan = plan_of(observe(suite(), (written("cases/one.json", "", "[1]\n"), test)))
    assert "cases/one.json" in plan.trees[Tree.NEW_TESTS_ON_BASE]


def test_a_slow_test_is_still_repeated_once_and_meets_a_mutant():
    found = assessed(suite(seconds=100, can_list=False))
    assert [(test.runs_on_old_code, test.runs_on_change) for test in found.proving] == [(2, 2)]
    assert found.mutation.caught == 1


def adding(count):
    lines = "".join(f"    total += {number}\n" for number in range(1, count + 1))
    return written("calc.py", "def add(total):\n    pass\n", f"def add(total):\n{lines}"), NEW_TEST


def test_the_clock_decides_how_many_mutants_are_reported_and_nothing_else():
    slow, quick = (assessed(suite(seconds=each), adding(40)) for each in (0.9, 0.01))
    assert 0 < slow.mutation.tried < quick.mutation.tried == 20
    assert slow.mutation.in_all == quick.mutation.in_all >= 40
    assert (slow.proven, quick.proven) == (True, True)


def test_mutants_that_all_survive_withhold_the_proof_and_fail_nothing():
    only_imports = Check({"test_add": PROVING["test_add"] | {"mutant": "P"}, "t": {"emptied": "F"}})
    found = assessed(only_imports, demand=Demand.TEST)
    assert outcome(found) == "escalated"
    assert [(each.path, each.line) for each in found.mutation.survivors] == [("calc.py", 2)]


def test_a_statement_whose_mutant_survives_is_tried_in_its_old_form():
    old_text = "def is_end(word):\n    if word == 'END':\n        return 1\n"
    fix = written("calc.py", old_text, old_text.replace("word ==", "word.upper() =="))
    check = Check(PROVING, on_mutant=lambda mutant: "F" if old_text in mutant.text else "P")
    facts = observe(check, (fix, NEW_TEST))
    assert old_text not in mutants_of(facts)[0].text
    assert (assess(facts).proven, assess(facts).mutation.caught) == (True, 1)


def test_a_change_with_too_many_files_to_parse_is_escalated():
    many = (written(f"pkg/m{number}.py", "", f"X = {number}\n") for number in range(501))
    found = assessed(suite(), (FIX, NEW_TEST, *many))
    assert outcome(found) == "escalated"
    assert "503 files of code" in why(found)


def test_a_mutant_that_does_not_build_does_not_count():
    unbuilt = Results(load_failures=(LoadFailure("", "error", "does not compile"),))
    found = assessed(suite(extras={"mutant": {"results": unbuilt}}))
    assert (found.proven, found.mutation.caught, found.mutation.survivors) == (True, 0, ())


def test_a_file_that_does_not_load_on_the_old_code_proves_by_its_new_tests_only():
    unloaded = Results(load_failures=(LoadFailure("tests/test_calc.py", "missing name", "no add"),))
    check = Check({"test_kept": {}, **PROVING}, {"old": "F"}, extras={"old": {"results": unloaded}})
    assert [(t.name, t.cause) for t in assessed(check).proving] == [("test_add", "missing name")]


def test_a_new_test_that_the_old_code_stopped_short_of_is_run_by_itself():
    first = old(old="F") | {"place": "tests/test_other.py"}
    assert assessed(Check({"test_first": first, **PROVING}, stops_at_a_failure=True)).proven


@pytest.mark.parametrize(
    ("test_old", "expected", "saying"),
    [
        (old(change="F"), "failed", "test_old"),
        (old(change="FPP"), "escalated", "flaky"),
        (old(change="FFP"), "escalated", "flaky"),
        (old(change="F", alone="P"), "failed", "test_old"),
        (old(base="F", old_tests="F", old="P"), "escalated", "turns green"),
        (old(base="F", change="F", message_on_change="3 != 2"), "escalated", "another way"),
        (old(change="S", old_tests="S"), "escalated", "skips `test_old`"),
        (old(change="-"), "escalated", "removes old tests: `test_old`"),
        (old(old_tests="F"), "escalated", "breaks `test_old`"),
        (old(old_tests="FP"), "escalated", "flaky `test_old`"),
        (old(old_tests="-"), "escalated", "skips `test_old`"),
        (old(base="F", change="S"), "escalated", "skips `test_old`"),
        (old(base="FP", change="F"), "failed", "test_old"),
        (old(base="S", change="S"), "proven", ""),
        (old(base="S", old_tests="F"), "proven", ""),  # It was expected to fail, and is fixed.
        (old(old="F"), "proven", ""),
    ],
)
@pytest.mark.parametrize("can_list", [True, False])
def test_what_happens_to_an_old_test(test_old, expected, saying, can_list):
    found = assessed(suite(test_old, can_list=can_list), WITH_A_FIXTURE)
    assert outcome(found) == expected
    assert saying in why(found)


def test_a_failed_test_counts_where_the_exit_code_is_swallowed():
    assert outcome(assessed(suite(old(change="F"), swallows_its_exit_code=True))) == "failed"


def test_green_tests_never_outweigh_a_red_exit_code():
    assert outcome(assessed(suite(exits={"change": "F"}))) == "failed"


def test_a_new_expectation_is_shown_with_its_edit():
    found = assessed(suite(old(old_tests="F")), editing_the_old_test(OLD_TEXT.replace("4", "6")))
    assert outcome(found) == "escalated"
    assert "new expectation" in why(found)
    assert "+    assert double(2) == 6" in why(found)


@pytest.mark.parametrize(
    ("text", "path", "expected"),
    [
        (OLD_TEXT.replace("test_old", "test_new"), OLD_FILE, "proven"),
        (OLD_TEXT.replace("test_old", "test_new"), "tests/test_moved.py", "proven"),
        (
            OLD_TEXT.replace("test_old", "test_new") + "    assert double(0) == 0\n",
            OLD_FILE,
            "proven",
        ),
        ("def test_new():\n    assert double(0) == 0\n", OLD_FILE, "escalated"),
    ],
)
def test_a_renamed_test_is_told_from_a_replaced_one(text, path, expected):
    check = Check({"test_old": old() | GONE, "test_new": ARRIVES | {"place": path}, **PROVING})
    assert outcome(assessed(check, editing_the_old_test(text, path))) == expected


@pytest.mark.parametrize(("arriving", "expected"), [("cd", "proven"), ("c", "escalated")])
def test_the_cases_of_a_test_may_get_new_names_but_not_get_fewer(arriving, expected):
    cases = {f"test_old[{case}]": old() | GONE for case in "ab"}
    cases |= {f"test_old[{case}]": old() | ARRIVES for case in arriving}
    assert outcome(assessed(Check(cases | PROVING))) == expected


@pytest.mark.parametrize("stops", [False, True])
def test_what_is_red_on_the_base_too_is_left_out_and_named(stops):
    red = {name: old() | {"*": "F"} for name in ("test_a", "test_b")}
    found = assessed(Check(red | GREEN_ONES | PROVING, stops_at_a_failure=stops))
    assert (outcome(found), found.left_out) == ("proven", ["test_a", "test_b"])


@pytest.mark.parametrize(
    ("exits", "expected"), [({"change": "F"}, "failed"), ({"*": "F"}, "escalated")]
)
def test_what_comes_after_the_bases_red_tests_still_has_to_pass(exits, expected):
    assert outcome(assessed(suite(old() | {"*": "F"}, exits=exits))) == expected


def test_a_package_that_never_loads_is_not_left_out_if_the_change_edits_it():
    broken = {"results": Results(load_failures=(LoadFailure(".", "error", "too new"),))}
    check = Check(extras={"base": broken, "change": broken})
    found = assessed(check, demand=Demand.REFACTOR)
    assert outcome(found) == "escalated"
    assert "cannot load `.` on the base either" in why(found)


def test_a_test_that_the_old_harness_never_runs_costs_the_fixer_no_round():
    behind_a_new_feature = Check({"test_old": old(), "test_add": ARRIVES | {"old": "-"}})
    found = assessed(behind_a_new_feature, demand=Demand.TEST)
    assert outcome(found) == "escalated"
    assert "does not run the changed tests" in why(found)


def test_a_red_test_may_be_moved():
    tests = {"test_old": old() | {"*": "F"} | GONE, **GREEN_ONES, **PROVING}
    tests["test_old[moved]"] = {"*": "F", "place": "tests/test_moved.py"} | ARRIVES
    assert assessed(Check(tests), editing_the_old_test(OLD_TEXT, "tests/test_moved.py")).proven


TWO_CLAIMS = OLD_TEXT + "    assert double(3) == 6\n"


@pytest.mark.parametrize("demand", [Demand.PERSON, Demand.OPTIONAL])
@pytest.mark.parametrize(
    ("text", "fate"),
    [
        (TWO_CLAIMS.replace("    assert", "    return\n    assert", 1), "weakened"),
        (OLD_TEXT, "weakened"),
        (TWO_CLAIMS.replace("== 6", "> 0"), "weakened"),
        (TWO_CLAIMS.replace("(3) == 6", "(5) == 10"), "edited"),
        (
            TWO_CLAIMS.replace("    assert", "    if not x:\n        return\n    assert", 1),
            "edited",
        ),
        (f"{OLD_TEXT}\n\ndef test_more():\n    assert double(3) == 6\n", "edited"),
    ],
)
def test_any_edit_to_an_old_test_is_shown_and_a_weaker_one_is_held(text, fate, demand):
    found = assessed(suite(), (FIX, NEW_TEST, written(OLD_FILE, TWO_CLAIMS, text)), demand)
    assert [(test.fate, bool(test.edit)) for test in found.changed_tests] == [(fate, True)]
    assert outcome(found) == ("proven" if fate == "edited" else "escalated")


def test_a_check_with_no_names_that_is_red_on_both_sides_shows_what_is_new():
    found = assessed({"pytest": suite(), "./all.sh": Check(exits={"*": "F"})})
    assert outcome(found) == "escalated"
    assert why(found).endswith("new in its output. on change")
    assert found.proving


@pytest.mark.parametrize(
    ("on_base", "expected", "flaky"), [("F", "proven", []), ("FFFP", "escalated", ["test_old"])]
)
def test_a_test_that_was_red_on_the_base_proves_unless_it_is_flaky(on_base, expected, flaky):
    found = assessed(Check({"test_old": old(base=on_base, mutant="F", emptied="F")}), (FIX,))
    assert (outcome(found), found.flaky) == (expected, flaky)


SHELL_TEST = written("tests/all.sh", "", "test $(./add 2 3) = 5\n")
BY_EXIT_CODE = Check(exits={"old": "F", "mutant": "F", "emptied": "F"})


def test_a_check_with_no_names_gives_the_weaker_kind_of_proof():
    found = assessed(BY_EXIT_CODE, (FIX, SHELL_TEST))
    assert found.proven
    assert "weaker kind" in found.note


@pytest.mark.parametrize(
    ("checks", "change"),
    [
        (replace(BY_EXIT_CODE, exits={"old": "FFP"}), (FIX, SHELL_TEST)),
        (Check(exits={"base": "F"}), (FIX,)),
        (
            Check(exits={"*": "F", "change": "P", "old tests": "P"}),
            (FIX, written("tests/a.txt", "", ".")),
        ),
        ({"mypy .": BY_EXIT_CODE}, (FIX, NEW_TEST)),
        ({"./types": BY_EXIT_CODE, "pytest": Check({"test_add": ARRIVES})}, (FIX, NEW_TEST)),
        (Check({"test_add": ARRIVES | {"old": "-"}}, {"old": "F"}), (FIX, NEW_TEST)),
        (Check({"calc.py::FLAKE8": {"base": "F", "mutant": "F", "emptied": "F"}}), (FIX,)),
    ],
    ids=[
        "flaky",
        "no test file",
        "red before",
        "a type checker",
        "an unknown one",
        "one first",
        "a plug-in",
    ],
)
def test_a_failure_that_proves_nothing(checks, change):
    assert outcome(assessed(checks, change)) == "escalated"


@pytest.mark.parametrize(
    ("more", "expected", "saying"),
    [
        ({"limit": "time"}, "proven", ""),
        ({"limit": "disk"}, "escalated", "could not be run"),
        ({"failed_setup": "npm ci"}, "escalated", "could not be run"),
        ({"needs": (Need("mounts", "/data"),)}, "escalated", "add `/data` to `mounts`"),
    ],
)
def test_only_a_failure_of_the_old_code_itself_proves(more, expected, saying):
    found = assessed(suite(extras={"old": more}), demand=Demand.TEST)
    assert outcome(found) == expected
    assert saying in why(found)


@pytest.mark.parametrize(
    ("on_base", "on_change", "expected"),
    [
        ((), ("calc.py",), "escalated"),
        (("calc.py",), ("calc.py",), "proven"),
        ((), ("uv.lock",), "proven"),
        ((), None, "escalated"),
    ],
)
def test_a_check_may_not_rewrite_what_it_tests(on_base, on_change, expected):
    extras = {"base": {"rewrote": on_base}, "change": {"rewrote": on_change}}
    assert outcome(assessed(suite(extras=extras))) == expected


COMMENTED = written("calc.py", "x = 1  # Teh one.\n", "x = 1  # The one.\n")
DEAD_CODE = written("calc.py", "x = 1\ny = 2\n", "x = 1\n")
BUMP = written("pyproject.toml", 'version = "1"\n', 'version = "2"\n')


@pytest.mark.parametrize(
    ("file", "demand", "emptied", "expected", "saying"),
    [
        (COMMENTED, Demand.PERSON, "P", "passed", ""),
        (written("docs/conf.py", "a = 1\n", "a = 2\n"), Demand.PERSON, "P", "passed", ""),
        (written("docs/_static/a.css", "", "p {}\n"), Demand.PERSON, "P", "passed", ""),
        (written("app/conf.py", "a = 1\n", "a = 2\n"), Demand.PERSON, "F", "escalated", "no test"),
        (written("MANIFEST.in", "", "graft a\n"), Demand.REFACTOR, "P", "passed", ""),
        (FIX, Demand.PERSON, "F", "escalated", "no test file changed"),
        (FIX, Demand.REFACTOR, "F", "passed", ""),
        (FIX, Demand.REFACTOR, "P", "escalated", "do not see the change"),
        (DEAD_CODE, Demand.REFACTOR, "P", "passed", ""),
        (BUMP, Demand.REFACTOR, "P", "passed", ""),
        (BUMP, Demand.NOTHING, "P", "escalated", "how the project is built and checked"),
    ],
)
def test_routine_changes(file, demand, emptied, expected, saying):
    found = assessed(Check({"test_old": old(emptied=emptied)}), (file,), demand)
    assert outcome(found) == expected
    assert saying in why(found)


def test_the_docs_settings_cannot_hide_a_broken_old_test():
    change = (FIX, written("docs/conf.py", "a = 1\n", "a = 2\n"))
    check = Check({"test_old": {"old tests": "F", "emptied": "F"}})
    assert "The old tests do not hold" in why(assessed(check, change, Demand.REFACTOR))


def test_an_edited_page_of_examples_has_a_new_expectation():
    page = replace(written("a.rst", ">>> v\n1\n", ">>> v\n2\n"), patch=" >>> v\n-1\n+2\n")
    check = Check({"a.rst": {"place": "a.rst", "old tests": "F", "old": "F"}})
    assert "gives a new expectation to `a.rst`" in why(assessed(check, (FIX, page)))


def test_a_build_that_fails_with_the_sources_emptied_has_seen_them():
    check = Check(
        {"test_old": old()}, {"emptied": "F"}, extras={"emptied": {"failed_setup": "make"}}
    )
    assert outcome(assessed(check, (FIX,), Demand.REFACTOR)) == "passed"


def test_the_old_code_gets_longer_than_the_slowest_run_that_finished():
    facts = observe(suite(seconds=20))
    hung = replace(facts.runs[Trial(COMMAND, Tree.CHANGE)], seconds=900, limit="time")
    facts.runs[Trial(COMMAND, Tree.BASE)] = hung
    assert facts.hang_seconds(Trial(COMMAND, Tree.NEW_TESTS_ON_BASE)) == 70


def test_a_mutant_that_hangs_is_timed_by_its_own_tests_and_not_by_the_suite():
    facts, whole = observe(suite(seconds=1)), Trial(COMMAND, Tree.CHANGE)
    facts.runs[whole] = replace(facts.runs[whole], seconds=600)
    assert {facts.hang_seconds(trial) for trial in facts.runs if trial.mutant is not None} == {13}


@pytest.mark.parametrize("seconds", [0.01, 8, 100])
def test_mutants_go_on_until_one_is_caught_however_slow_the_tests_are(seconds):
    def only_the_last_line(mutant):
        return "F" if mutant.line == 13 else "P"

    check = Check(PROVING, seconds=seconds, on_mutant=only_the_last_line)
    assert assessed(check, adding(12)).proven


def with_red(*reds, **options):
    return Check(
        {f"test_red_{n}": red for n, red in enumerate(reds)} | GREEN_ONES | PROVING, **options
    )


@pytest.mark.parametrize(
    ("check", "expected", "saying"),
    [
        (with_red(*[RED] * 5), "proven", ""),
        (with_red(*[RED] * 6), "escalated", "6 of its 19 tests"),
        (Check({"test_red": RED, **PROVING}), "escalated", "1 of its 2 tests"),
        (with_red(RED | {"cause": "error"}), "escalated", "with an error"),
        (with_red(RED | {"cause": "missing name"}), "escalated", "with an error"),
        (with_red(RED | {"message": "job ? is late"}), "proven", ""),
        (with_red(RED | {"message": "job ?", "message on change": "no ?"}), "escalated", "another"),
        (with_red(RED | {"failures on change": ("n=1", "n=2")}), "escalated", "another way"),
        (with_red(RED | {"cause": "error"}, old(change="F")), "failed", "test_red_1"),
        (with_red(old(change="F", alone="F")), "failed", "test_red_0"),
        (Check({"test_id[?]": RED, **GREEN_ONES, **PROVING}), "proven", ""),
    ],
    ids=[
        "five",
        "six",
        "half",
        "an error",
        "a missing name",
        "a message that always varies",
        "the rest of such a message",
        "more subtests",
        "beside a new failure",
        "red on the base only by itself",
        "a name that always varies",
    ],
)
def test_what_may_be_left_out_unasked(check, expected, saying):
    found = assessed(check, demand=Demand.TEST)
    assert outcome(found) == expected
    assert saying in why(found)


@pytest.mark.parametrize(("message", "expected"), [("no database", "escalated"), ("no", "failed")])
def test_a_new_test_that_meets_the_bases_own_error_is_not_the_changes_fault(message, expected):
    new = {"base": "-", "old tests": "-", "*": "F", "cause": "error", "message": message}
    red = RED | {"cause": "error", "message": "no database"}
    assert outcome(assessed(Check({"test_red": red, "test_add": new}))) == expected


@pytest.mark.parametrize(("count", "expected"), [(1, "failed"), (3, "escalated")])
def test_nor_is_an_old_one_that_meets_it_where_most_tests_do(count, expected):
    red = RED | {"cause": "error", "message": "no database"}
    twice = red | {"base": "P", "failures on change": ("no database", "no database")}
    tests = {f"test_{n}": red for n in range(count)} | {"test_old": twice}
    assert outcome(assessed(Check(tests | PROVING))) == expected


def test_a_red_test_that_names_a_variable_which_jails_lack_is_not_left_out():
    diagnosis = Diagnosis(("A jail lacks your `SHOP_KEY`.",), {"settings.py": ["SHOP_KEY"]})
    found = assessed(with_red(RED), diagnoses={COMMAND: diagnosis})
    assert outcome(found) == "escalated"
    assert "A jail lacks your `SHOP_KEY`." in why(found)


@pytest.mark.parametrize("pattern", ["test_red_*", OLD_FILE, "tests", "tests/", "tests/*_old.py"])
def test_known_failures_are_left_out_without_a_whole_run_on_the_base(pattern):
    reds = [RED | {"cause": "error"}] * 9
    facts = observe(with_red(*reds), policy=Policy(known_failures=(pattern,)))
    found = assess(facts)
    assert (outcome(found), len(found.left_out)) == ("proven", 9)
    assert "base" not in whole_runs(facts)


def test_a_known_failure_forgives_nothing_else():
    policy = Policy(known_failures=("test_red_0", "test_case[a]"))
    assert outcome(assessed(with_red(RED, old(change="F")), policy=policy)) == "failed"
    assert outcome(assessed(with_red(RED, exits={"change": "F"}), policy=policy)) == "failed"
    assert outcome(assessed(with_red(old(change="F")), policy=policy)) == "failed"
    assert outcome(assessed(with_red(old(change="FFP")), policy=policy)) == "proven"
    added = assessed(with_red(ARRIVES | {"*": "F"}), policy=policy)
    assert (outcome(added), "adds `test_red_0`" in why(added)) == ("escalated", True)
    cases = {"test_case[a]": RED, "test_case[b]": old(change="F")}
    assert "test_case[b]" in why(assessed(Check(cases | PROVING), policy=policy))


def test_a_file_that_loads_on_neither_side_is_escalated():
    broken = {"results": Results(load_failures=(LoadFailure("b/test_b.py", "error", "no dist"),))}
    found = assessed(suite(extras={"base": broken, "change": broken}), demand=Demand.TEST)
    assert outcome(found) == "escalated"
    assert "cannot load `b/test_b.py` on the base either" in why(found)


@pytest.mark.parametrize(
    ("check", "expected", "is_ours"),
    [
        (Check(exits={"*": "F", "bare": "P", "bare old": "F", "bare mutant": "F"}), "proven", True),
        (suite(RED | {"bare": "P"}), "proven", True),
        (suite(RED | {"bare": "P", "bare change": "F"}), "failed", True),
        (suite(old(change="F", bare="P")), "failed", False),
        (suite(old(change="F", bare="P", message="saw AGENT_GATE_IN_A_TEST")), "proven", True),
        (suite(old(change="F", message="saw AGENT_GATE_IN_A_TEST")), "failed", False),
        (suite(RED | {"cause": "error"}, swallows_its_exit_code=True), "escalated", False),
        (Check(exits={"change": "FP", "old": "F", "mutant": "F"}), "escalated", False),
    ],
    ids=[
        "a hook crashes",
        "a hook fails a test",
        "and the change breaks it",
        "a new failure",
        "one that names a hook",
        "and is there without it",
        "a swallowed exit code",
        "chance",
    ],
)
def test_a_check_that_is_red_under_our_hooks_is_run_without_them(check, expected, is_ours):
    found = assessed(check)
    assert outcome(found) == expected
    assert [not each.selection.hooks for each in found.standings] == [is_ours]
    assert all(test.name is None for test in found.proving) or not is_ours


def test_a_chosen_test_that_did_not_run_is_run_with_its_file():
    assert assessed(suite(misses_chosen_tests=True)).proven


def test_a_new_test_whose_name_differs_in_every_run_proves():
    assert assessed(Check({"test_old": old(), "test_add[?]": PROVING["test_add"]})).proven


@pytest.mark.parametrize("name", ["test_old[?]", "stores the order ?"])
def test_an_old_test_whose_name_differs_in_every_run_holds(name):
    assert assessed(Check({name: old(), **PROVING}), WITH_A_FIXTURE).proven


def test_a_gate_on_the_whole_run_says_nothing_about_a_mixed_tree():
    patching = written(NEW_TEST.path, "", f"calc.LIMIT = 3\n{NEW_TEST.new_text}")
    facts = observe(suite(exits={"old tests": "F"}), (FIX, patching))
    assert "old tests" in whole_runs(facts)
    assert assess(facts).proven
    # A script among the tests has no name, so it may be what failed.
    found = assessed(suite(exits={"old tests": "F"}), (FIX, NEW_TEST, SHELL_TEST))
    assert "The old tests do not hold" in why(found)


def test_no_word_in_a_command_overrules_named_results():
    assert assessed({"mypy .": suite()}).proven


def test_an_ordinary_proof_runs_the_whole_suite_once():
    assert whole_runs(observe(suite())) == ["change"]
    assert whole_runs(observe(suite(), editing_the_old_test(OLD_TEXT + "    assert 1\n"))) == [
        "change"
    ]
    assert whole_runs(observe(suite(old(change="F")))) == ["change"]
    assert whole_runs(observe(suite(), WITH_A_FIXTURE)) == ["change", "old tests"]


@pytest.mark.parametrize(
    ("command", "opened", "runs_again"),
    [
        ("cd web && npm test", ("calc.py",), False),
        ("cd web && npm test", ("tests/test_calc.py",), True),
        ("cd web && npm test", None, True),
        ("cd tests && npm test", (), True),
        ("cd .. && npm test", (), True),
        ("npm test --prefix web", (), True),
    ],
)
def test_another_projects_old_tests_run_again_only_if_it_may_read_the_edited_ones(
    command, opened, runs_again
):
    other = Check({"shows": {"place": "web/a.test.js"}}, extras={"change": {"opened": opened}})
    facts = observe({"pytest": suite(), command: other}, WITH_A_FIXTURE)
    again = {trial.command for trial in facts.runs if trial.tree is Tree.OLD_TESTS_ON_CHANGE}
    assert again == ({"pytest", command} if runs_again else {"pytest"})
    assert "shows" in old_tests_of(facts.checks[1]).held


def test_the_short_runs_do_not_wait_for_the_whole_suite():
    facts = observe(suite(), pick=lambda wanted: wanted[-1])
    assert list(facts.runs)[-1] == Trial(COMMAND, Tree.CHANGE)
    assert assess(facts).proven


def test_nor_do_the_old_tests_where_all_of_them_have_to_run():
    facts = observe(suite(), WITH_A_FIXTURE, pick=lambda wanted: wanted[-1])
    assert whole_runs(facts) == ["old tests", "change"]


@pytest.mark.parametrize(
    ("seconds", "reports", "is_last"), [(60, (), True), (1, (), False), (60, ("*.xml",), False)]
)
def test_beside_a_fixers_long_check_the_proof_is_made(seconds, reports, is_last):
    more = {"has_baseline": True, "policy": Policy(test_reports=reports)}
    facts = observe(suite(seconds=seconds), pick=lambda wanted: wanted[-1], **more)
    assert (list(facts.runs)[-1] == Trial(COMMAND, Tree.CHANGE)) == is_last
    assert assess(facts).proven


def test_mutants_do_not_wait_for_the_repeats():
    facts = observe(suite(), pick=lambda wanted: min(wanted, key=lambda trial: trial.number))
    trials = list(facts.runs)
    assert max(n for n, t in enumerate(trials) if t.tree is Tree.MUTANT) < min(
        n for n, t in enumerate(trials) if t.number
    )


def test_the_old_code_has_no_time_limit_until_its_tests_have_run_on_the_change():
    facts = observe(suite(seconds=1))
    on_old_code = next(trial for trial in facts.runs if trial.tree is Tree.NEW_TESTS_ON_BASE)
    assert facts.hang_seconds(on_old_code) == 13
    facts.runs = {trial: run for trial, run in facts.runs.items() if trial.selection.lists_only}
    assert facts.hang_seconds(on_old_code) == math.inf


def test_a_failing_test_that_the_change_adds_is_not_sought_on_the_base():
    facts = observe(Check({"test_old": old(), "test_add": ARRIVES | {"change": "F"}}))
    assert outcome(assess(facts)) == "failed"
    assert all(trial.selection.lists_only for trial in facts.runs if trial.tree is Tree.BASE)


def test_a_slow_start_costs_no_repeat_where_the_runner_can_repeat_by_itself():
    facts = observe(suite(seconds=8, can_repeat=True))
    (test,) = assess(facts).proving
    assert (test.runs_on_old_code, test.runs_on_change) == (6, 5)
    assert sum(trial.tree is Tree.NEW_TESTS_ON_BASE for trial in facts.runs) == 2


def test_old_tests_that_a_new_one_spoils_on_the_old_code_are_no_proof():
    spoiled = {f"test_old_{number}": {"old": "F"} for number in range(13)}
    assert [test.name for test in assessed(Check(spoiled | PROVING)).proving] == ["test_add"]


def test_statements_that_no_test_reaches_are_named_and_get_no_mutant():
    facts = observe(Check(PROVING, reached=frozenset({0})), adding(3))
    found = assess(facts)
    assert [each.line for each in found.reach.unreached] == [3, 4]
    assert {mutants_of(facts)[t.mutant].line for t in facts.runs if t.mutant is not None} == {2}
    assert found.proven


def test_a_mutant_that_a_formatter_rejects_is_no_survivor():
    check = Check(PROVING, on_mutant=lambda mutant: "P" if mutant.line == 2 else None)
    found = assessed(check, adding(3))
    assert (found.proven, {each.line for each in found.mutation.survivors}) == (True, {2})


def test_a_boundary_that_no_test_tries_is_listed():
    text = "def is_big(total):\n    return total > {}\n"
    fix = written("calc.py", text.format(5000), text.format(4900))
    check = Check(PROVING, on_mutant=lambda mutant: "P" if ">= 4900" in mutant.text else "F")
    found = assessed(check, (fix, NEW_TEST))
    assert (found.proven, [each.line for each in found.mutation.survivors]) == (True, [2])


@pytest.mark.parametrize(
    ("check", "change", "expected", "saying"),
    [
        (suite(old(change="F")), (FIX, NEW_TEST), "proven", ""),
        (Check({"test_add": ARRIVES | {"change": "F"}}), (FIX, NEW_TEST), "failed", "test_add"),
        (Check({"test_add": ARRIVES}), (FIX, NEW_TEST), "escalated", "no test fails"),
        (suite(), (FIX,), "escalated", "no test file changed"),
        (
            suite(old(old_tests="F")),
            editing_the_old_test(OLD_TEXT.replace("4", "6")),
            "escalated",
            "new expectation",
        ),
        (suite(old() | GONE), editing_the_old_test(""), "escalated", "removes"),
    ],
)
def test_a_quick_proof_runs_only_the_changed_tests(check, change, expected, saying):
    facts = observe(check, change, is_quick=True)
    assert whole_runs(facts) == []
    assert outcome(assess(facts)) == expected
    assert saying in why(assess(facts))


@pytest.mark.parametrize(("name", "expected"), [("test_old", "proven"), ("test_add", "escalated")])
def test_a_test_that_failed_before_the_fixer_ran_the_check_again_is_named(name, expected):
    found = assessed(suite(), failed_before={COMMAND: [name]})
    assert (outcome(found), found.flaky) == (expected, [name])


@pytest.mark.parametrize(
    ("test_old", "expected"),
    [(old(), "passed"), (old(change="F"), "failed"), (old() | GONE, "escalated")],
)
def test_a_trusted_author_needs_no_test_and_the_old_ones_still_count(test_old, expected):
    assert outcome(assessed(Check({"test_old": test_old}), (FIX,), Demand.OPTIONAL)) == expected


@pytest.mark.parametrize(
    ("reader", "known", "expected"),
    [
        (OLD_FILE, (), "escalated"),
        ("tests/conftest.py", (), "escalated"),
        ("tests/test_calc.py", (), "proven"),
        ("calc.py", (), "proven"),
        (OLD_FILE, ("test_old",), "proven"),
    ],
)
def test_a_test_that_may_skip_itself_for_want_of_a_variable(reader, known, expected):
    more = {"diagnoses": {COMMAND: Diagnosis((), {reader: ["SHOP_KEY"]})}}
    found = assessed(suite(old() | {"*": "S"}), policy=Policy(known_failures=known), **more)
    assert outcome(found) == expected
    assert ("lacks your `SHOP_KEY`" in why(found)) == (expected == "escalated")


@pytest.mark.parametrize(
    ("manifest", "place", "check", "expected"),
    [
        ('{"name": "web", "dependencies": {"core": "*"}}', OLD_FILE, "npm test", "escalated"),
        ('{"name": "web", "dependencies": {"core": "*"}}', "web/a.test.js", "npm test", "proven"),
        ('{"name": "web", "dependencies": {"core": "*"}}', OLD_FILE, "cd ./web && ava", "proven"),
        ('{"name": "web", "dependencies": {"core-js": "*"}}', OLD_FILE, "npm test", "proven"),
    ],
)
def test_a_package_whose_tests_never_ran(manifest, place, check, expected):
    paths = ["pyproject.toml", "web/package.json", "web/a.test.js", "examples/a/package.json"]
    assert manifests_among(paths) == paths[:2]
    manifests = {"pyproject.toml": '[project]\nname = "core"\n', "web/package.json": manifest}
    policy = Policy(packages=inner_packages(manifests, paths, Policy()))
    checks = {"npm test": suite(old() | {"place": place})}
    found = assessed({check: Check()} | checks, policy=policy)
    assert outcome(found) == expected
    assert ("No test ran in `web/`" in why(found)) == (expected == "escalated")


@pytest.mark.parametrize("where", [{}, {"failed_setup": "tsc"}], ids=["check", "setup"])
@pytest.mark.parametrize(
    ("on_mutant", "on_base", "expected"),
    [("F", 0, "proven"), ("P", 0, "escalated"), ("F", 1, "escalated")],
)
def test_a_step_that_rejects_the_new_test_on_the_old_code_shows_a_missing_name(
    on_mutant, on_base, expected, where
):
    extras = {"old": {"results": Results(), "exit_code": 1, **where}}
    extras |= {"base": {"results": Results(), "exit_code": 1}} if on_base else {}
    found = assessed(
        Check({"test_add": PROVING["test_add"] | {"mutant": on_mutant}}, extras=extras)
    )
    assert outcome(found) == expected
    assert {test.cause for test in found.proving} <= {"missing name"}
