"""The job that both sides do: a repository, an issue, and what the scripted model plays."""

from dataclasses import dataclass

from tests.project import BUGGY, NEW_TEST, a_test, shell
from tests.standins.anthropic import Anthropic, Say, Tool

REPLY_SECONDS = 0.5
# Reads as a test does, and takes no time of its own.
INSTANT = "test ! -e tests/test_add.py || grep -q 'a + b' calc.py"
SLOW_TEST = {
    "tests/test_slow.py": "import time, unittest\n\n\nclass Slow(unittest.TestCase):\n"
    "    def test(self):\n        time.sleep(5)\n"
}
HELPERS = "".join(f"\n\ndef times_{n}(a):\n    return {n} * a\n" for n in range(3, 40))


@dataclass(frozen=True)
class Measured:
    overhead: float  # Wall time less the model's own.
    request_bytes: int


def files(more=0):
    filler = {f"src/{n // 100}/module_{n}.py": f"VALUE = {n}\n" for n in range(more)}
    return filler | {
        "calc.py": BUGGY + HELPERS,
        "tests/test_double.py": a_test("double(2)", 4),
        "README.md": "# calc\n\n" + "Arithmetic on plain numbers, one function a job.\n" * 20,
        ".gitignore": "__pycache__/\nnode_modules/\n",
    }


def model(repo, check):
    """Round one: three reads, a new test, the checks. Round two: the fix, the checks. A review."""
    ((test, content),) = NEW_TEST.items()
    reads = ("README.md", "calc.py", "tests/test_double.py")
    fixer = [
        *(Tool("Read", file_path=str(repo / name)) for name in reads),
        Tool("Write", file_path=str(repo / test), content=content),
        shell(check),
        Say("The new test fails, as it should."),
        Tool("Edit", file_path=str(repo / "calc.py"), old_string="a - b", new_string="a + b"),
        shell(check),
        Say("add now adds."),
    ]
    return Anthropic(fixer, reply_seconds=REPLY_SECONDS)


def measured(wall_seconds, api):
    assert len(api.requests_of("fixer")) == 9, "the script was not played through"
    assert len(api.requests_of("reviewer")) == 1
    sent = sum(request.size for request in (*api.requests, *api.counts))
    return Measured(wall_seconds - REPLY_SECONDS * len(api.requests), sent)
