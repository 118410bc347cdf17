"""An issue or a comment as a reader of its page sees it.

It is rendered, and the text is read back, so that what is kept is an allow-list.
"""

import re
import unicodedata
from html.parser import HTMLParser

from markdown_it import MarkdownIt

# Fillers and selectors, which draw nothing though Unicode calls them letters or marks.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
# An invisible copy of ASCII, and more selectors: enough to spell out a whole message.
_SMUGGLED = re.compile("[\U000e0000-\U000e0fff]")
_COMMENT = re.compile(r"<!--.*?(-->|\Z)|<[!?][^>]*>?", re.DOTALL)
_PARAGRAPH = re.compile(r"(?<=<p>).*?(?=</p>|\Z)", re.DOTALL)
_FOOTNOTE = re.compile(r"^\[\^[^\]\s]+\]:.*", re.DOTALL | re.MULTILINE)
# GitHub-flavoured Markdown shows these tags as text.
_FILTERED = re.compile(
    r"<(?=/?(title|textarea|style|xmp|iframe|noembed|noframes|script|plaintext)[\s/>])", re.I
)
_UNSHOWN = {"svg", "math", "template", "noscript", "video", "rp"}
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_BLOCKS = {"p", "div", "blockquote", "table", "details", "summary", "hr", *_HEADINGS}
_OPENERS = {**_HEADINGS, "blockquote": "> ", "img": "[image]", "td": "| ", "th": "| "}


def without_invisibles(text: str) -> str:
    return "".join(
        character
        for character in _BLANK.sub("", text)
        if character in "\n\t" or not unicodedata.category(character).startswith("C")
    )


def page_text(markdown: str) -> str:
    # Emphasis hides nothing, and reading it would turn __init__ into init.
    parser = MarkdownIt("commonmark").enable("table").disable("emphasis")
    html = _COMMENT.sub("", parser.render(markdown.encode(errors="replace").decode()))
    html = _FILTERED.sub("&lt;", html)
    # Footnotes go too: the parser doesn't know them, and an unused one is not shown.
    html = _PARAGRAPH.sub(lambda paragraph: _FOOTNOTE.sub("", paragraph[0]), html)
    reader = _Reader()
    reader.feed(html + "</pre><p>")  # Never closed: a tag that is left open hides what follows it.
    return reader.text.strip()


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.text = ""
        self._unshown: list[str] = []
        self._paragraphs_in_unshown = 0
        self._lists: list[int | None] = []  # The next number of each open list; None for bullets.
        self._code: str | None = None
        self._in_block = False
        self._language = ""
        self._after_marker = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNSHOWN:
            self._unshown.append(tag)
        elif self._unshown:
            self._paragraphs_in_unshown += tag == "p"
        elif tag in ("pre", "code"):
            language = re.fullmatch(r"language-([\w+#-]{1,12})", dict(attrs).get("class") or "")
            self._language = language[1] if language else ""
            self._in_block |= tag == "pre"
            self._code = self._code or ""
        elif self._code is None:
            self._open(tag, dict(attrs).get("start") or "")

    def handle_endtag(self, tag: str) -> None:
        if self._unshown and tag == "p" and not self._paragraphs_in_unshown:
            self._unshown = []  # One that is named in a sentence ends with its paragraph.
            self._break(2)
        elif self._unshown:
            self._paragraphs_in_unshown -= tag == "p"
            self._unshown = self._unshown[:-1] if tag == self._unshown[-1] else self._unshown
        elif self._code is not None:
            if tag == "pre" or (tag == "code" and not self._in_block):
                self._close_code(self._code)
        elif tag in ("td", "th"):
            self.text += " "
        elif tag in ("ul", "ol"):
            self._lists = self._lists[:-1]
            self._break(1 if self._lists else 2)
        elif tag in _BLOCKS:
            self._break(2)

    def handle_data(self, data: str) -> None:
        if self._unshown:
            return
        if self._code is not None:
            self._code += data
        elif data.strip("\n") or not (self._after_marker or self.text.endswith(("\n", " "))):
            shown = without_invisibles(data)
            self.text += shown.lstrip("\n") if self.text.endswith("\n") else shown
            self._after_marker = False

    def _open(self, tag: str, start: str) -> None:
        if tag in ("ul", "ol"):
            first = int(start) if re.fullmatch("[0-9]{1,9}", start) else 1
            self._lists.append(first if tag == "ol" else None)
        elif tag == "li" and self._lists:
            number = self._lists[-1]
            self._lists[-1] = None if number is None else number + 1
            self._break(1)
            self.text += "    " * len(self._lists[1:9]) + (
                "- " if number is None else f"{number}. "
            )
            self._after_marker = True
        elif tag in ("br", "tr"):
            self._break(1)
        elif tag in _BLOCKS and not self._after_marker:
            self._break(2)
        if tag in _OPENERS:
            self.text += _OPENERS[tag]
            self._after_marker = tag == "blockquote"

    def _close_code(self, code: str) -> None:
        ticks = "`" * (max(map(len, re.findall("`+", code)), default=0) + 1)
        if self._in_block:
            fence, lines = ticks.ljust(3, "`"), _SMUGGLED.sub("", code).removesuffix("\n")
            self._break(2)
            self.text += f"{fence}{self._language}\n{lines}\n{fence}\n\n"
        else:
            pad = " " if "`" in code else ""
            self.text += f"{ticks}{pad}{without_invisibles(code)}{pad}{ticks}"
        self._code, self._in_block, self._after_marker = None, False, False

    def _break(self, newlines: int) -> None:
        ending = "\n\n" if self.text.endswith("\n\n") else "\n" * newlines
        self.text = self.text.rstrip() + ending
