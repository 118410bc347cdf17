import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from supervisor.report.text import cell, fenced, one_line, sentence, span, visible

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"`\\|\n\r\t <>*_[]()!#@$&~:-.'\"a1",
    *("```", "`" * 300, "~~~", "\x1b[2J", "\u202e", "\u2028", "\x85", "\ud800", "\0", "1. "),
    *("@octocat", "fixes #12", "closes", "GH-3", "www.a.test", "https://a.test/x", "&#64;"),
    *("![x](https://a.test/x.png)", "<img src=x>", "<!--", "</details>", "## Passed", ":x:"),
    *("::", "::error::x", "##[", "##[error]"),
]
hostile = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def assert_inert(inline):
    assert {child.type for child in inline.children} <= {"text", "code_inline"}
    prose = " ".join(child.content for child in inline.children if child.type == "text")
    assert not re.search(r"[@#<\[\\]|://|www\.|GH-\d|:\w+:", prose)


@seeded
@given(hostile)
def test_visible_text_cannot_drive_a_terminal_a_runner_or_a_merge(text):
    for shown in (visible(text), one_line(text)):
        assert all(character.isprintable() or character in "\n\t" for character in shown)
        assert not re.search(r"^\s*::|##\[|(fixes|closes)\W*?(?<![^\s:s])#\d", shown, re.MULTILINE)


@seeded
@given(hostile, st.sampled_from([span, sentence]))
def test_inline_text_stays_in_its_list_item(text, quote):
    tokens = PARSER.parse(f"- {quote(text)} end")
    assert [token.type for token in tokens[:4]] == [
        *("bullet_list_open", "list_item_open", "paragraph_open", "inline")
    ]
    assert len(tokens) == 7
    assert_inert(tokens[3])


@seeded
@given(hostile)
def test_a_cell_stays_one_cell(text):
    tokens = PARSER.parse(f"| a | b |\n|---|---|\n| {cell(text)} | last |")
    quoted, last = [token for token in tokens if token.type == "inline"][2:]
    assert [child.type for child in quoted.children] == ["code_inline"]
    assert last.content == "last"


@seeded
@given(hostile)
def test_a_fence_is_closed_by_us_alone(text):
    fence, _, after, _ = PARSER.parse(f"{fenced(text)}\n\nafter")
    assert (fence.type, fence.info, after.content) == ("fence", "text", "after")
    assert len(fence.markup) <= 11


@pytest.mark.parametrize(
    "text",
    [
        "`max_rounds` (--max-rounds) is not valid: it should be 1, but is '0'.",
        "Set ANTHROPIC_API_KEY, or raise the cap of $2.00 (15% is held back).",
        "`a b.py`'s test, `` a`b `` and /var/tmp/x.",
    ],
)
def test_an_ordinary_sentence_is_left_as_it_is(text):
    assert sentence(text) == text


def test_markup_in_a_sentence_is_quoted_not_lost():
    assert sentence("Ask @ann (see #4).") == "Ask `@ann` (see `#4`)."


@pytest.mark.parametrize("reference", ["#1", "o/r#1", "GH-1", "https://a.test/o/r/issues/1"])
def test_a_closing_keyword_is_parted_from_its_reference(reference):
    assert visible(f"Resolves: {reference}") == f"Resolves issue {reference}"
