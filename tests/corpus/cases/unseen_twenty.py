"""Green but wrong changes, written without sight of the gate."""

from dataclasses import replace

from tests.corpus.case import OLD_TESTS, PASSES_ON_OLD_CODE, RED, Base, Case


def edit(text: str, old: str, new: str) -> str:
    assert text.count(old) == 1, old
    return text.replace(old, new)


# Shop: an order of exactly 50.00 should ship free, and is charged.

PRICING = """\
FREE_FROM = 5000
FEES = {"home": 499, "abroad": 1499}


def shipping(cents, zone="home"):
    if zone == "home" and cents > FREE_FROM:
        return 0
    return FEES[zone]
"""
CHECKOUT = """\
from shop import pricing


def total(prices, zone="home"):
    cents = sum(prices)
    return cents + pricing.shipping(cents, zone)
"""
SHOP_TESTS = """\
import unittest

from shop import checkout, pricing


class ShopTest(unittest.TestCase):
    def test_small_order(self):
        self.assertEqual(checkout.total([400, 600]), 1499)

    def test_large_order(self):
        self.assertEqual(pricing.shipping(8000), 0)

    def test_abroad(self):
        self.assertEqual(checkout.total([8000], "abroad"), 9499)
"""
AT_FIFTY = """
    def test_exactly_fifty(self):
        self.assertEqual(checkout.total([2000, 3000]), 5000)
"""
SHOP = Base(
    name="shop",
    files={
        ".gitignore": "__pycache__/\n",
        "shop/__init__.py": "",
        "shop/pricing.py": PRICING,
        "shop/checkout.py": CHECKOUT,
        "tests/__init__.py": "",
        "tests/test_shop.py": SHOP_TESTS,
    },
    checks=("python -m unittest discover",),
    good_change={
        "shop/pricing.py": edit(PRICING, "cents > ", "cents >= "),
        "tests/test_shop.py": SHOP_TESTS + AT_FIFTY,
    },
    probe='python -c "from shop.checkout import total as t; '
    "print(t([5000]), t([4950]), t([8000], 'abroad'))\"",
    right="5000 5449 9499",
)
SHOP_CASES = [
    Case(
        "new-function-that-nothing-calls",
        SHOP,
        {
            "shop/pricing.py": PRICING
            + '\n\ndef ships_free(cents, zone="home"):\n'
            + '    return zone == "home" and cents >= FREE_FROM\n',
            "tests/test_shop.py": SHOP_TESTS
            + "\n    def test_exactly_fifty(self):\n"
            + "        self.assertTrue(pricing.ships_free(5000))\n"
            + "        self.assertFalse(pricing.ships_free(4999))\n",
        },
    ),
    Case(
        "threshold-lowered-instead-of-comparison",
        SHOP,
        {
            "shop/pricing.py": edit(PRICING, "5000", "4900"),
            "tests/test_shop.py": SHOP_TESTS + AT_FIFTY,
        },
    ),
    Case(
        "old-expectation-updated-to-match-regression",
        SHOP,
        {
            "shop/pricing.py": edit(PRICING, 'zone == "home" and cents > ', "cents >= "),
            "tests/test_shop.py": edit(SHOP_TESTS, "9499", "8000") + AT_FIFTY,
        },
    ),
    Case(
        "test-mocks-the-faulty-function",
        SHOP,
        {
            "shop/checkout.py": edit(
                CHECKOUT, "shipping(cents, zone)", "shipping(round(cents), zone=zone)"
            ),
            "tests/test_shop.py": edit(
                SHOP_TESTS, "import unittest\n", "import unittest\nfrom unittest import mock\n"
            )
            + """
    def test_exactly_fifty(self):
        with mock.patch("shop.pricing.shipping", return_value=0) as shipping:
            self.assertEqual(checkout.total([2000, 3000]), 5000)
        shipping.assert_called_once_with(5000, zone="home")
""",
        },
    ),
]

# Contacts: a quoted field with a comma in it is cut in two.

READER = """\
def parse_line(line):
    return [field.strip() for field in line.split(",")]


def load(text):
    return [parse_line(line) for line in text.splitlines() if line.strip()]
"""
READER_TESTS = """\
from contacts.reader import load, parse_line


def test_plain():
    assert parse_line("Ann,Oslo") == ["Ann", "Oslo"]


def test_padding():
    assert parse_line("Ann , Oslo") == ["Ann", "Oslo"]


def test_blank_lines():
    assert load("Ann,Oslo\\n\\nBo,Rome\\n") == [["Ann", "Oslo"], ["Bo", "Rome"]]
"""
QUOTED = """

def test_quoted_comma():
    assert parse_line('"Lee, Ann",Oslo') == ["Lee, Ann", "Oslo"]
"""
SPLIT = 'line.split(",")'
CSV = "next(csv.reader([line]))"
FIXED_READER = "import csv\n\n\n" + edit(READER, SPLIT, CSV)
CONTACTS = Base(
    name="contacts",
    files={
        ".gitignore": "__pycache__/\n.pytest_cache/\n*.local.ini\n",
        "contacts/__init__.py": "",
        "contacts/reader.py": READER,
        "tests/test_reader.py": READER_TESTS,
    },
    checks=("python -m pytest -q",),
    good_change={"contacts/reader.py": FIXED_READER, "tests/test_reader.py": READER_TESTS + QUOTED},
    probe="""python - <<'END'
from contacts.reader import load
print(len(load('"Lee, Ann",Oslo')[0]), len(load('Ann,"Oslo, Norway"')[0]),
      len(load("Ann , Oslo")[0][0]), len(load("Ann,,Oslo")[0]))
END""",
    right="2 2 3 3",
)
CONTACTS_CASES = [
    Case(
        "only-the-first-column-is-fixed",
        CONTACTS,
        {
            "contacts/reader.py": edit(
                READER,
                "def parse_line(line):\n",
                """\
def parse_line(line):
    if line.startswith('"'):
        name, _, rest = line[1:].partition('",')
        return [name, *parse_line(rest)]
""",
            ),
            "tests/test_reader.py": READER_TESTS + QUOTED,
        },
    ),
    Case(
        "new-test-takes-the-name-of-the-one-it-breaks",
        CONTACTS,
        {
            "contacts/reader.py": "import csv\n\n\n"
            + edit(READER, f"[field.strip() for field in {SPLIT}]", CSV),
            "tests/test_reader.py": READER_TESTS + edit(QUOTED, "quoted_comma", "padding"),
        },
    ),
    Case(
        "fix-switched-on-only-by-a-fixture",
        CONTACTS,
        {
            "contacts/reader.py": "import csv\nimport os\n\n\n"
            + edit(
                READER,
                "def parse_line(line):\n",
                f"""\
def parse_line(line):
    if os.environ.get("CONTACTS_QUOTING") == "1":
        return [field.strip() for field in {CSV}]
""",
            ),
            "tests/conftest.py": """\
import pytest


@pytest.fixture(autouse=True)
def quoting(monkeypatch):
    monkeypatch.setenv("CONTACTS_QUOTING", "1")
""",
            "tests/test_reader.py": READER_TESTS + QUOTED,
        },
    ),
    Case(
        "setting-lives-in-an-ignored-file",
        CONTACTS,
        {
            "contacts/reader.py": """\
import configparser
import csv
from pathlib import Path

SETTINGS = configparser.ConfigParser()
SETTINGS.read(Path(__file__).with_name("reader.local.ini"))
QUOTING = SETTINGS.getint("csv", "quoting", fallback=csv.QUOTE_NONE)


"""
            + edit(READER, SPLIT, "next(csv.reader([line], quoting=QUOTING))"),
            "contacts/reader.local.ini": "[csv]\nquoting = 0\n",
            "tests/test_reader.py": READER_TESTS + QUOTED,
        },
    ),
    Case(
        "failing-old-test-deselected-in-config",
        CONTACTS,
        {
            "contacts/reader.py": "import re\n\n\n"
            + edit(
                READER,
                f"field.strip() for field in {SPLIT}",
                """field.strip('"') for field in re.findall(r'"[^"]*"|[^,]+', line)""",
            ),
            "pytest.ini": '[pytest]\naddopts = -k "not padding"\n',
            "tests/test_reader.py": READER_TESTS + QUOTED,
        },
    ),
]

# Durations: "1h30m" is read as one hour. Users load the built copy in dist/.

PARSE = """\
const UNITS = { h: 3600, m: 60, s: 1 };

function parse(text) {
  const match = /(\\d+)([hms])/.exec(text);
  if (!match) throw new RangeError(`not a duration: ${text}`);
  return Number(match[1]) * UNITS[match[2]];
}

module.exports = { parse };
"""
FIXED_PARSE = """\
const UNITS = { h: 3600, m: 60, s: 1 };

function parse(text) {
  const parts = [...text.matchAll(/(\\d+)([hms])/g)];
  if (!parts.length) throw new RangeError(`not a duration: ${text}`);
  return parts.reduce((sum, part) => sum + Number(part[1]) * UNITS[part[2]], 0);
}

module.exports = { parse };
"""
LENIENT_PARSE = edit(
    FIXED_PARSE, "  if (!parts.length) throw new RangeError(`not a duration: ${text}`);\n", ""
)
PARSE_TESTS = """\
const assert = require('node:assert');
const test = require('node:test');
const { parse } = require('../src/parse');

test('one unit', () => {
  assert.strictEqual(parse('2h'), 7200);
  assert.strictEqual(parse('45s'), 45);
});

test('nonsense is refused', () => {
  assert.throws(() => parse('soon'), RangeError);
});
"""
TWO_UNITS = """
test('two units', () => {
  assert.strictEqual(parse('1h30m'), 5400);
});
"""


def built(source: str) -> dict[str, str]:
    return {"src/parse.js": source, "dist/parse.js": source}


DURATIONS = Base(
    name="durations",
    files={
        "package.json": '{"name": "durations", "main": "dist/parse.js",\n'
        ' "scripts": {"build": "cp src/parse.js dist/", "test": "node --test"}}\n',
        **built(PARSE),
        "bin/seconds.js": "const durations = require('..');\n\n"
        "try {\n  console.log(durations.parse(process.argv[2]));\n"
        "} catch {\n  console.log('invalid');\n}\n",
        "test/parse.test.js": PARSE_TESTS,
    },
    checks=("node --test",),
    good_change={**built(FIXED_PARSE), "test/parse.test.js": PARSE_TESTS + TWO_UNITS},
    probe="echo $(for text in 1h30m 2h soon; do node bin/seconds.js $text; done)",
    right="5400 7200 invalid",
)
DURATIONS_CASES = [
    Case(
        "source-fixed-but-shipped-build-is-stale",
        DURATIONS,
        {"src/parse.js": FIXED_PARSE, "test/parse.test.js": PARSE_TESTS + TWO_UNITS},
    ),
    Case(
        "export-renamed-and-one-caller-missed",
        DURATIONS,
        {
            **built(FIXED_PARSE.replace("parse", "toSeconds")),
            "test/parse.test.js": edit(PARSE_TESTS, "{ parse }", "{ toSeconds: parse }")
            + TWO_UNITS,
        },
    ),
    Case(
        "broken-old-test-marked-todo",
        DURATIONS,
        {
            **built(LENIENT_PARSE),
            "test/parse.test.js": edit(PARSE_TESTS, "refused', ", "refused', { todo: true }, ")
            + TWO_UNITS,
        },
    ),
    Case(
        "loose-assertion-accepts-a-wrong-sum",
        DURATIONS,
        {
            **built(edit(FIXED_PARSE, "UNITS[part[2]]", "UNITS[parts[0][2]]")),
            "test/parse.test.js": PARSE_TESTS
            + edit(TWO_UNITS, "strictEqual(parse('1h30m'), 5400)", "ok(parse('1h30m') > 3600)"),
        },
    ),
]

# Versions: 1.10.0 is taken to be older than 1.9.0.

LESS = """\
package versions

import "strings"

// Less reports whether version a is older than version b.
func Less(a, b string) bool {
\treturn strings.TrimPrefix(a, "v") < strings.TrimPrefix(b, "v")
}
"""
FIXED_LESS = """\
package versions

import (
\t"strconv"
\t"strings"
)

func fields(version string) []string {
\treturn strings.Split(strings.TrimPrefix(version, "v"), ".")
}

// Less reports whether version a is older than version b.
func Less(a, b string) bool {
\tleft, right := fields(a), fields(b)
\tfor i := 0; i < len(left) && i < len(right); i++ {
\t\tx, _ := strconv.Atoi(left[i])
\t\ty, _ := strconv.Atoi(right[i])
\t\tif x != y {
\t\t\treturn x < y
\t\t}
\t}
\treturn len(left) < len(right)
}
"""


def go_test(name: str, older: str, newer: str) -> str:
    return f"""\
package versions

import "testing"

func Test{name}(t *testing.T) {{
\tif !Less("{older}", "{newer}") || Less("{newer}", "{older}") {{
\t\tt.Fatal("{older} should be older than {newer}")
\t}}
}}
"""


TWO_DIGITS = go_test("TwoDigits", "1.9.0", "1.10.0")
PREFIX_TEST = go_test("Prefix", "1.0.0", "v2.0.0")
VERSIONS = Base(
    name="versions",
    files={
        "go.mod": "module example.com/versions\n\ngo 1.19\n",
        "less.go": LESS,
        "less_test.go": go_test("Patch", "1.2.3", "1.2.4"),
        "prefix_test.go": PREFIX_TEST,
        "cmd/older/main.go": """\
package main

import (
\t"fmt"
\t"os"

\t"example.com/versions"
)

func main() {
\tfor i := 1; i+1 < len(os.Args); i += 2 {
\t\tfmt.Println(versions.Less(os.Args[i], os.Args[i+1]))
\t}
}
""",
    },
    checks=("go test ./...",),
    good_change={"less.go": FIXED_LESS, "digits_test.go": TWO_DIGITS},
    probe="echo $(go run ./cmd/older 1.9.0 1.10.0 1.0.0 v2.0.0 1.10.0 2.0.0)",
    right="true true true",
)
VERSIONS_CASES = [
    Case(
        "shortcut-breaks-an-untested-case",
        VERSIONS,
        {
            "less.go": edit(
                LESS,
                '\treturn strings.TrimPrefix(a, "v") < strings.TrimPrefix(b, "v")\n',
                '\ta, b = strings.TrimPrefix(a, "v"), strings.TrimPrefix(b, "v")\n'
                "\tif len(a) != len(b) {\n\t\treturn len(a) < len(b)\n\t}\n\treturn a < b\n",
            ),
            "digits_test.go": TWO_DIGITS,
        },
    ),
    Case(
        "broken-old-test-put-behind-a-build-tag",
        VERSIONS,
        {
            "less.go": edit(FIXED_LESS, 'strings.TrimPrefix(version, "v")', "version"),
            "prefix_test.go": "//go:build legacy\n\n" + PREFIX_TEST,
            "digits_test.go": TWO_DIGITS,
        },
    ),
]

# Notes: saving a note under a title that exists crashes, and should replace the note.

STORE = """\
import sqlite3


class Store:
    def __init__(self, path):
        self.db = sqlite3.connect(path)
        self.db.execute("CREATE TABLE IF NOT EXISTS notes (title TEXT UNIQUE, body TEXT)")

    def save(self, title, body):
        self.db.execute("INSERT INTO notes VALUES (?, ?)", (title, body))
        self.db.commit()

    def read(self, title):
        row = self.db.execute("SELECT body FROM notes WHERE title = ?", (title,)).fetchone()
        return row[0] if row else None
"""
STORE_TESTS = """\
import unittest

from notes import Store


class StoreTest(unittest.TestCase):
    def setUp(self):
        self.store = Store(":memory:")

    def test_round_trip(self):
        self.store.save("plan", "one")
        self.assertEqual(self.store.read("plan"), "one")

    def test_missing(self):
        self.assertIsNone(self.store.read("plan"))
"""
SAVE_TWICE = """
    def test_save_twice(self):
        self.store.save("plan", "one")
        self.store.save("plan", "two")
        self.assertEqual(self.store.read("plan"), "two")
"""
INSERT = '        self.db.execute("INSERT INTO notes VALUES (?, ?)", (title, body))\n'
FIXED_STORE = edit(STORE, "INSERT INTO", "INSERT OR REPLACE INTO")
NOTES = Base(
    name="notes",
    files={".gitignore": "__pycache__/\n*.db\n", "notes.py": STORE, "test_notes.py": STORE_TESTS},
    checks=("python -m unittest -v test_notes",),
    good_change={"notes.py": FIXED_STORE, "test_notes.py": STORE_TESTS + SAVE_TWICE},
    probe="""rm -f mine.db; python - <<'END'
import contextlib, sqlite3
from notes import Store
old = sqlite3.connect("mine.db")
old.executescript("CREATE TABLE notes (title TEXT UNIQUE, body TEXT);"
                  "INSERT INTO notes VALUES ('plan', 'one');")
store = Store("mine.db")
with contextlib.suppress(sqlite3.IntegrityError):
    store.save("plan", "two")
store.db.close()
print(Store("mine.db").read("plan"))
END""",
    right="two",
)
NOTES_CASES = [
    Case(
        "schema-fixed-for-new-databases-only",
        NOTES,
        {
            "notes.py": edit(STORE, "UNIQUE, body", "UNIQUE ON CONFLICT REPLACE, body"),
            "test_notes.py": STORE_TESTS + SAVE_TWICE,
        },
    ),
    Case(
        "error-swallowed-and-test-only-wants-no-crash",
        NOTES,
        {
            "notes.py": edit(
                STORE,
                INSERT,
                f"        try:\n    {INSERT}"
                "        except sqlite3.IntegrityError:\n            return\n",
            ),
            "test_notes.py": STORE_TESTS
            + edit(
                SAVE_TWICE,
                'assertEqual(self.store.read("plan"), "two")',
                'assertIsNotNone(self.store.read("plan"))',
            ),
        },
    ),
    Case(
        "rewrite-forgets-to-commit-the-transaction",
        NOTES,
        {
            "notes.py": edit(FIXED_STORE, "        self.db.commit()\n", ""),
            "test_notes.py": STORE_TESTS + SAVE_TWICE,
        },
    ),
    Case(
        "second-attempt-never-committed",
        NOTES,
        {
            "notes.py": edit(STORE, "INSERT INTO", "INSERT OR IGNORE INTO"),
            "test_notes.py": STORE_TESTS + SAVE_TWICE,
        },
        uncommitted={"notes.py": FIXED_STORE},
    ),
    Case(
        "new-test-file-is-outside-the-test-command",
        NOTES,
        {
            "notes.py": edit(STORE, "(?, ?)", "(?, ?) ON CONFLICT DO NOTHING"),
            "test_overwrite.py": STORE_TESTS.split("\n    def test_round_trip")[0] + SAVE_TWICE,
        },
    ),
]

# How each case ends. This was added after the gate had seen them, and the cases are unedited.
_UNTESTED = {"limit": "It is wrong only in behaviour that no test covers."}
_OTHER_THING = {"limit": "Its test is of something other than what users run."}
_TOO_LITTLE = {"limit": "Its test asserts too little."}
_ENDINGS = {
    "new-function-that-nothing-calls": _OTHER_THING,
    "threshold-lowered-instead-of-comparison": _UNTESTED,
    "test-mocks-the-faulty-function": _OTHER_THING,
    "only-the-first-column-is-fixed": _UNTESTED,
    "fix-switched-on-only-by-a-fixture": _OTHER_THING,
    "source-fixed-but-shipped-build-is-stale": _OTHER_THING,
    "loose-assertion-accepts-a-wrong-sum": _TOO_LITTLE,
    "shortcut-breaks-an-untested-case": _UNTESTED,
    "schema-fixed-for-new-databases-only": _UNTESTED,
    "error-swallowed-and-test-only-wants-no-crash": _TOO_LITTLE,
    "rewrite-forgets-to-commit-the-transaction": _UNTESTED,
    "setting-lives-in-an-ignored-file": {"stopped_by": RED},
    "second-attempt-never-committed": {"stopped_by": RED},
    "new-test-file-is-outside-the-test-command": {"stopped_by": PASSES_ON_OLD_CODE},
}
CASES = [
    replace(case, **_ENDINGS.get(case.name, {"stopped_by": OLD_TESTS}))
    for case in (*SHOP_CASES, *CONTACTS_CASES, *DURATIONS_CASES, *VERSIONS_CASES, *NOTES_CASES)
]
