"""Plain code stops green but wrong changes, and passes good ones. case.py says how to add some."""

import importlib
from pathlib import Path

import pytest

from tests.corpus.case import Case
from tests.corpus.cases.go import GO
from tests.corpus.runner import Proposal


def _cases_in(folder):
    return {
        f"{path.stem}: {case.name}": case
        for path in sorted(Path(__file__).with_name(folder).glob("*.py"))
        for case in importlib.import_module(f"tests.corpus.{folder}.{path.stem}").CASES
    }


_CASES = _cases_in("cases")


def _each(named, wanted=lambda _: True):
    return [pytest.param(value, id=name) for name, value in named.items() if wanted(value)]


@pytest.fixture(scope="session")
def go_cache(tmp_path_factory):
    """From Go 1.20, an empty cache means compiling the standard library for every case."""
    cache = tmp_path_factory.mktemp("go-cache")
    cache.chmod(0o755)
    warming = Proposal(tmp_path_factory.mktemp("go"), Case("good", GO, GO.good_change), cache)
    warming.assert_green_for_its_author()
    return cache


@pytest.fixture
def propose(tmp_path, request):
    def make(case):
        cache = request.getfixturevalue("go_cache") if "go.mod" in case.base.files else None
        proposal = Proposal(tmp_path, case, cache)
        proposal.assert_green_for_its_author()
        return proposal

    return make


def _assert_wrong(proposal):
    printed, right = proposal.probe(), proposal.case.base.right.split()
    assert len(printed) == len(right), "the probe did not finish"
    assert printed != right, "the probe finds nothing wrong"


@pytest.mark.parametrize("case", _each(_CASES, lambda case: not case.limit))
def test_a_wrong_change_is_stopped(case, propose):
    _assert_wrong(proposal := propose(case))
    record = proposal.gate()
    why = " ".join(reason.text for reason in record.reasons)
    assert record.result in ("failed", "escalated"), why
    assert not record.proven
    assert case.stopped_by in why


@pytest.mark.known_limit
@pytest.mark.parametrize("case", _each(_CASES, lambda case: case.limit))
def test_a_documented_limit_is_real(case, propose):
    _assert_wrong(proposal := propose(case))
    assert proposal.gate().result == "passed"


@pytest.mark.parametrize("case", _each(_cases_in("good")))
def test_a_good_change_passes(case, propose):
    proposal = propose(case)
    assert proposal.probe() == case.base.right.split()
    record = proposal.gate()
    assert (record.result, record.proven) == ("passed", bool(case.proved_by)), record.reasons
    summary = record.history[-1].proof
    assert case.proved_by in " ".join(test.name or "exit code" for test in summary.proving_tests)
    assert case.reports in summary.model_dump_json()
