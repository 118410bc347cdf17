"""A `Selection`, as the hooks in a jail read it."""

import json
import re
from pathlib import PurePath

from gates.results import SECONDS_TO_REPEAT, LoadFailure, NamedResult, Selection

# A UUID, a hash, a time or a random number.
_GENERATED = r"[0-9a-fA-F:.TZ-]{8,}"


def request_text(selection: Selection, root: PurePath) -> str:
    left_out = [test for test in selection.without if isinstance(test, NamedResult)]
    only = [
        {
            "name": test.name,
            "place": test.place,
            "definition": test.definition,
            "patterns": [pattern_of(title) for title in test.definition],
        }
        for test in selection.only
    ]
    return json.dumps(
        {
            "root": str(root),
            "only": only,
            "places": selection.places,
            "judges_coverage": selection.judges_coverage and not selection.is_narrowed,
            "lists_only": selection.lists_only,
            "times": selection.times if only and not selection.lists_only else 1,
            "seconds_to_repeat": SECONDS_TO_REPEAT,
            # A test that fails on an assertion still runs, so that the coverage stays what it was
            # and a new failure under its name is seen. Any other may hang or end the run.
            "forgiven": "|".join(pattern_of(test.name) for test in left_out),
            "skipped": [test.name for test in left_out if test.cause != "assertion"],
            "without_places": [
                f.place for f in selection.without if isinstance(f, LoadFailure) and f.place
            ],
        }
    )


def pattern_of(name: str) -> str:
    """A regular expression, for Python and JavaScript, for what `name` may be in another run."""
    parts = re.split(f"({_GENERATED})", name)
    return "".join(
        _GENERATED
        if number % 2 and re.search(r"\d", part)
        else re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", part)
        for number, part in enumerate(parts)
    )


def may_differ(name: str) -> bool:
    return _GENERATED in pattern_of(name)
