import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from supervisor.github.page_text import page_text

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
IN_TAGS = "".join(chr(0xE0000 + ord(letter)) for letter in "SECRET")
HIDING_PLACES = [
    "<!-- SECRET -->",
    "a <!-- SECRET --> b",
    "<!--\n\n```\nSECRET\n```\n\n-->",
    "<!-- a -- > SECRET -->",
    "<div><!--\n\nSECRET\n\n<p>--></p></div>",
    '<div title="\n\nSECRET\n\n<div title="">',
    '<img alt="SECRET" src="x">',
    "![SECRET](x.png)",
    '[a](https://a.test/SECRET "SECRET")',
    "[//]: # (SECRET)",
    "[^unused]: the SECRET is here",
    "<SECRET>",
    "<?SECRET?>",
    "<![CDATA[SECRET]]>",
    "<svg>SECRET</svg>",
    "```python SECRET\npass\n```",
    "| a |\n|---|\n| b | SECRET |",
    IN_TAGS,
    f"```\n{IN_TAGS}\n```",
    "a\u200b\u202e\u2060\ufeff\u00ad\u3164\ufe0f\x1b&#8203;&#xE0041;b",
]


@seeded
@given(st.lists(st.sampled_from(HIDING_PLACES), min_size=1, max_size=4))
def test_what_a_reader_would_not_see_is_removed(places):
    text = page_text("\n\n".join(["Before.", *places, "After."]))
    assert "SECRET" not in text.upper()
    assert text.isascii()
    assert text.startswith("Before.")
    assert text.endswith("After.")


@pytest.mark.parametrize("opening", ["<!--", "<div title='", "<svg>"])
def test_what_is_left_open_hides_the_rest(opening):
    assert page_text(f"Before.\n\n{opening}\n\nSECRET") == "Before."


def test_a_tag_that_is_only_named_does_not_cut_the_issue():
    text = "The <script> tag and <STYLE> are not escaped.\n\nSteps."
    assert page_text(text) == text
    assert page_text("An <svg> SECRET\n\nSteps.") == "An\n\nSteps."


@seeded
@given(st.lists(st.sampled_from([*"a \t\n`<>&\\\u200b", "<!-- b -->", "&amp;", "</pre>", "```"])))
def test_a_code_block_stays_exact(pieces):
    code = "".join(pieces)
    fence, _, rest = page_text(f"~~~~py\n{code}\n~~~~").partition("py\n")
    assert rest == f"{code}\n{fence}"


@pytest.mark.parametrize(
    "text",
    [
        "## Steps\n\n1. Call `f(<!-- x -->)` in __init__.\n2. See **this**:\n    - a < b\n\nEnd.",
        "> Quoted.\n\nOne line\nand the next, in 日本語, at https://a.test/x?y=1&z=2",
        "`a` `b`\n`c`",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert page_text(text) == text


def test_tables_folds_and_indented_code_keep_their_content():
    text = "<details><summary>Log</summary>\n\n    <!-- x -->\n\n</details>\n\n|a|b|\n|-|-|\n|1|2|"
    assert page_text(text) == "Log\n\n```\n<!-- x -->\n```\n\n| a | b\n| 1 | 2"


@seeded
@given(st.lists(st.sampled_from([*'<>![]-`\n"/&#;\ud800 a', "<li>", "</ol>", "<code>", "<pre>"])))
def test_any_input_gives_text_that_can_be_sent(pieces):
    assert b"\0" not in page_text("".join(pieces)).encode()
