"""Finds the statements that a change adds or edits, and what each edited one was before."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from gates.syntax import inline_tests
from gates.syntax.rules import Syntax
from gates.syntax.tree import Node, SyntaxTree, TextEdit

# How many removed statements of a function are compared with a new one, to find its old form.
_MOST_CANDIDATES = 20
_ALIKE = 0.8
# An edit to these alone seldom changes what the code does.
_STYLE = frozenset(("(", ")", "{", "}", ",", "let", "const", "var", "mut", "final"))


@dataclass(frozen=True)
class Undo:
    """The edit that gives a statement its old form, and the tokens that go and come back."""

    edit: TextEdit
    new: list[Node]
    old: list[Node]

    @property
    def keeps_names(self) -> bool:
        new, old = (Counter(n for t in side for n in t.names()) for side in (self.new, self.old))
        return new == old


@dataclass(frozen=True)
class NewStatement:
    """A statement that a change adds or edits. One that only moved is not new."""

    node: Node
    line: int  # Its first line that the change touches.
    last_line: int  # The last of its own lines: for an `if` or a loop, that of its header.
    inner: list[Node]  # The statements directly inside it.
    undo: Undo | None


@dataclass(eq=False)
class _Tokenized:
    """A statement, with the tokens that are its own rather than those of statements inside it."""

    node: Node
    scope: tuple[str, ...]  # The names of the classes and functions around it.
    tokens: list[Node] = field(default_factory=list)
    words: tuple[str, ...] = ()
    inner: list[Node] = field(default_factory=list)


def find(
    syntax: Syntax, tree: SyntaxTree, added: Collection[int], old: SyntaxTree | None
) -> Iterator[NewStatement]:
    """Those outside inline tests, in order."""
    added = set(added)
    statements = _statements(syntax, tree)
    lines = {statement: _first_added_line(statement, added) for statement in statements}
    gone = _statements(syntax, old) if old else []
    # Untouched statements are paired first, so that a new copy of one is not taken to have moved.
    gone, unmatched = _cancel(gone, sorted(statements, key=lambda each: bool(lines[each])))
    candidates = defaultdict(list)
    for statement in reversed(gone):
        candidates[statement.scope, statement.node.kind].append(statement)
    for statement in statements:
        if statement not in unmatched or not (old or lines[statement]):
            continue
        node, line = statement.node, lines[statement]
        undo = _undo(statement, candidates[statement.scope, node.kind])
        if not line and undo and not undo.new:  # It only lost a line, such as a table's entry.
            line = node.first_line
        if line:
            end = statement.inner[0].start if statement.inner else node.end
            own_lines = (token.last_line for token in statement.tokens if token.start < end)
            yield NewStatement(node, line, max([line, *own_lines]), statement.inner, undo)


def _statements(syntax: Syntax, tree: SyntaxTree) -> list[_Tokenized]:
    tests = inline_tests.find(syntax, tree)
    starts = [test.start for test in tests]
    found: list[_Tokenized] = []
    waiting: list[tuple[Node, _Tokenized | None, tuple[str, ...]]] = [(tree.root, None, ())]
    while waiting:
        node, owner, scope = waiting.pop()
        index = bisect_right(starts, node.start)
        is_test = node.parent and index and node.end <= tests[index - 1].end
        if is_test or node.kind in ("ERROR", *syntax.annotation_kinds) or syntax.is_prose(node):
            continue
        if node.is_named and syntax.is_statement(node):
            if owner:
                owner.inner.append(node)
            found.append(owner := _Tokenized(node, scope))
        if not syntax.is_token(node):
            if node.child("body") and (name := node.text_of("name")):
                scope = (*scope, name)
            waiting += [(child, owner, scope) for child in reversed(node.children)]
        elif owner and node.text.strip():
            owner.tokens.append(node)
    for statement in found:
        statement.words = tuple(filter(None, map(syntax.word, statement.tokens)))
    return found


def _first_added_line(statement: _Tokenized, added: Collection[int]) -> int:
    lines = (n for token in statement.tokens for n in range(token.first_line, token.last_line + 1))
    return next((line for line in lines if line in added), 0)


def _cancel(
    old: list[_Tokenized], new: list[_Tokenized]
) -> tuple[list[_Tokenized], set[_Tokenized]]:
    """What is left of each side once equal statements are paired, within one scope if possible."""
    for in_scope in (True, False):
        waiting = defaultdict(list)
        for statement in old:
            waiting[statement.scope if in_scope else (), statement.words].append(statement)
        paired = set()
        for statement in new:
            if equal := waiting[statement.scope if in_scope else (), statement.words]:
                paired |= {statement, equal.pop()}
        old, new = ([each for each in side if each not in paired] for side in (old, new))
    return old, set(new)


def _undo(new: _Tokenized, candidates: list[_Tokenized]) -> Undo | None:
    """Takes the old form of `new` out of `candidates`, which are in reverse order."""
    nearest = range(len(candidates) - 1, max(-1, len(candidates) - 1 - _MOST_CANDIDATES), -1)
    ends = {index: _shared_ends(candidates[index], new) for index in nearest}
    if not ends:
        return None
    best = max(ends, key=lambda index: sum(ends[index]))
    (head, tail), old = ends[best], candidates[best]
    if 2 * (head + tail) < min(len(old.tokens), len(new.tokens)) and not _are_alike(old, new):
        return None
    # A binding's old form has the same name.
    if old.node.text_of("name", "left", "pattern") != new.node.text_of("name", "left", "pattern"):
        return None
    del candidates[best]
    spans, middles = [], []
    for side in (old, new):
        start = side.tokens[head - 1].end if head else side.node.start
        end = side.tokens[-tail].start if tail else side.tokens[-1].end if side.tokens else start
        if any(start <= inner.start < end for inner in side.inner):
            return None
        spans.append((start, end))
        middles.append(side.tokens[head : len(side.tokens) - tail])
    old_words, new_words = ([t.text for t in side if t.text not in _STYLE] for side in middles)
    if old_words == new_words or {"else", "finally"} & {*old_words, *new_words}:
        return None
    return Undo(TextEdit(*spans[1], old.node.tree.text[slice(*spans[0])]), middles[1], middles[0])


def _are_alike(old: _Tokenized, new: _Tokenized) -> bool:
    """As a long statement is after small edits near both of its ends."""
    shared = (Counter(old.words) & Counter(new.words)).total()
    return shared >= _ALIKE * max(len(old.words), len(new.words))


def _shared_ends(old: _Tokenized, new: _Tokenized) -> tuple[int, int]:
    """How many tokens the two have in common at the start, and then at the end."""
    most, head, tail = min(len(old.tokens), len(new.tokens)), 0, 0
    while head < most and old.tokens[head].text == new.tokens[head].text:
        head += 1
    while head + tail < most and old.tokens[-1 - tail].text == new.tokens[-1 - tail].text:
        tail += 1
    return head, tail
