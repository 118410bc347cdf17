import json
import re

import pytest

from gates.results import NamedResult
from supervisor.results import selection
from supervisor.results.events import NEVER_ENDED
from tests.supervisor.results.rig import VERSIONS, Rig, outcomes, passes, red, rig_with

INNER = "require('node:test')('inner', () => { throw new Error('on purpose'); });"
TESTS = """
describe('calc', () => {
  it('adds', () => { assert.strictEqual(calc.add(2, 3), 5); });
  it('adds nothing', () => { assert.strictEqual(calc.add(2, 0), 2); });
  it('multiplies', () => { calc.multiply(2, 3); });
  it.skip('divides', () => {});
  it('twice', () => {});
  it('twice', () => { assert.strictEqual(1, 2); });
  it('twice', () => { throw new Error('only this one'); });
});
it(`knows ${randomUUID()}`, () => { assert.strictEqual(calc.calls++, 0); assert.ok(false); });
it('runs tests of its own', () => {
  const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
  assert.strictEqual(spawnSync(process.execPath, ['inner.cjs'], { env }).status, 1);
});
"""
REQUIRES = """
const assert = require('assert'), { spawnSync } = require('child_process');
const calc = require('../calc'), { randomUUID } = require('crypto');
"""
IMPORTS = """
import assert from 'assert'; import { spawnSync } from 'child_process'; import calc from '../calc';
import { randomUUID } from 'crypto';
"""
# The script, what a test file starts with, and the flag that stops at the first failure.
RUNNERS = {
    "node": ("node --test", REQUIRES + "const { describe, it } = require('node:test');", ""),
    "jest": ("jest --runInBand", REQUIRES, "--bail"),
    "mocha": ("mocha", REQUIRES, "--bail"),
    "vitest": ("vitest run --globals", IMPORTS, "--bail=1"),
}


each_age = pytest.mark.parametrize("age", VERSIONS)


def steady(named):
    return {re.sub(r"[\w-]{36}$", "UUID", name): value for name, value in named.items()}


@each_age
@pytest.mark.parametrize("runner", RUNNERS)
def test_each_runner(tmp_path, runner, age):
    script, heading, bail = RUNNERS[runner]
    files = {
        "package.json": json.dumps({"scripts": {"test": f"NODE_OPTIONS=--no-warnings {script}"}}),
        "calc.js": "module.exports = { add: (a, b) => a - b, calls: 0 };",
        "inner.cjs": INNER,
        "test/calc.test.js": heading + TESTS,
    }
    rig = rig_with(age, tmp_path, files)
    results = rig.run("npm test")
    file = "test/calc.test.js > "
    assert steady(outcomes(results)) == {
        f"{file}calc > adds": "assertion",
        f"{file}calc > adds nothing": "passed",
        f"{file}calc > multiplies": "missing name",
        f"{file}calc > divides": "skipped",
        f"{file}calc > twice": "error",
        f"{file}knows UUID": "assertion",
        f"{file}runs tests of its own": "passed",
    }, (results.hook_fault, rig.output)
    assert (rig.ran.green, results.hook_fault) == (False, "")
    named = steady(results.named())
    adds, knows = named[f"{file}calc > adds"], named[f"{file}knows UUID"]
    assert (adds.place, adds.definition) == ("test/calc.test.js", ("calc", "adds"))
    assert "-1" in adds.message
    assert len(named[f"{file}calc > twice"].failures) == 2

    missing = heading.replace("../calc", "../gone") + "it('is new', () => calc);"
    rig.write({"test/new.test.js": missing})
    repeats = rig.run(script, only=[adds, knows], times=2)
    chosen = {adds.name: "assertion", f"{file}knows UUID": "assertion"}
    assert [steady(each) for each in passes(repeats)] == [chosen, chosen], rig.output
    assert [test.failures for test in repeats.again[0].tests] == [adds.failures, knows.failures]
    assert rig.ran.green

    listing = rig.run(script, lists_only=True, places=("test/calc.test.js", "calc.js", "gone.js"))
    assert steady(outcomes(listing)).keys() == named.keys(), rig.output
    assert runner == "node" or set(outcomes(listing).values()) == {"listed"}
    assert rig.ran.green

    second = rig.run(f"{script} {bail}", without=red(results))
    assert outcomes(second)["load test/new.test.js"] == "missing name", rig.output
    assert not rig.ran.green
    rest = rig.run(f"{script} {bail}", without=[*red(results), *second.load_failures])
    assert rig.ran.green, rig.output
    assert rest.tests == tuple(test for test in results.tests if test.outcome != "failed")


HALF_TESTED = {
    "package.json": "{}",
    "calc.js": "exports.used = () => 1;\nexports.unused = () => {\n  return 2;\n};\n",
}
RED_AND_GREEN = """
it('is red', () => { expect(used()).toMatchInlineSnapshot(`2`); });
it('is green', () => {});
"""


@each_age
def test_vitest_keeps_its_reporters_and_its_floor(tmp_path, age):
    coverage = {"enabled": True, "include": ["calc.js"], "thresholds": {"functions": 100}}
    config = {"reporters": ["default", "junit"], "outputFile": "theirs.xml", "coverage": coverage}
    files = {
        "calc.js": "export const used = () => 1;\nexport const unused = () => 2;\n",
        "vitest.config.mjs": f"export default {json.dumps({'test': config})};",
        "a.test.js": "import { used } from './calc';" + RED_AND_GREEN,
    }
    rig, command = rig_with(age, tmp_path, files), "vitest run --globals"
    results = rig.run(command)
    assert outcomes(results) == {
        "a.test.js > is red": "assertion",
        "a.test.js > is green": "passed",
    }, rig.output
    assert "is green" in (rig.tree / "theirs.xml").read_text()
    check_the_floor(rig, command, red(results))
    rig.write({"calc.js": "export const used = () => 3;"})
    assert red(rig.run(command))[0].failures != red(results)[0].failures


def check_the_floor(rig, command, left_out):
    assert not rig.run(command, without=left_out).has_failures
    assert (rig.ran.green, "threshold" in rig.output) == (False, True), rig.output
    assert rig.run(command, without=left_out, judges_coverage=False).named("passed")
    assert rig.ran.green, rig.output


def test_jest_forgives_a_snapshot_and_not_its_floor(tmp_path):
    config = {"collectCoverage": True, "coverageThreshold": {"global": {"functions": 100}}}
    files = HALF_TESTED | {
        "jest.config.json": json.dumps(config),
        "a.test.js": "const { used } = require('./calc');" + RED_AND_GREEN,
    }
    rig = rig_with("newest", tmp_path, files)
    (snapshot,) = red(rig.run("jest"))
    assert snapshot.cause == "assertion"
    check_the_floor(rig, "jest", [snapshot])


@pytest.mark.parametrize(
    "command",
    [
        "c8 --100 node a.test.js",
        "node --test --experimental-test-coverage --test-coverage-lines=100",
    ],
)
def test_a_floor_around_node_test(tmp_path, command):
    tests = "require('node:test')('uses', () => { require('./calc').used(); });"
    check_the_floor(rig_with("newest", tmp_path, HALF_TESTED | {"a.test.js": tests}), command, [])


@each_age
def test_mocha_tests_that_mock_and_rename(tmp_path, age):
    tests = """// mock-fs itself does not load on the newest Node.
    const mock = parseInt(process.versions.node) < 26 ? require('mock-fs') : { restore() {} };
    const { stringify } = JSON;
    describe('suite', function () {
      this.retries(1);
      let tries = 0;
      beforeEach(() => { if (mock.call) mock({}); JSON.stringify = null; });
      afterEach(() => { mock.restore(); JSON.stringify = stringify; });
      it('renames', function () { this.test.title += '!'; this.test.parent.title = 'other'; });
      it('retries', function () { this.test.title += '?'; if (!tries++) throw new Error('once'); });
    });
    """
    rig = rig_with(age, tmp_path, {"test/a.js": tests})
    assert outcomes(rig.run("mocha")) == {
        "test/a.js > suite > renames": "passed",
        "test/a.js > suite > retries": "passed",
    }, rig.output
    assert rig.ran.green


@pytest.mark.parametrize(
    ("command", "hook"), [("mocha", "before"), ("vitest run --globals", "beforeAll")]
)
def test_a_suites_failing_hook_can_be_chosen(tmp_path, command, hook):
    tests = f"describe('a', () => {{ {hook}(() => {{ null.x; }}); it('b', () => {{}}); }});"
    rig = rig_with("newest", tmp_path, {"test/a.test.js": tests})
    (failed,) = red(rig.run(command))
    assert red(rig.run(command, only=[failed])) == [failed], rig.output


def test_a_hook_that_breaks_steps_aside(tmp_path):
    tests = "it('is fine', () => {}).retriedTest = () => { throw new Error('not for you'); };"
    rig = rig_with("newest", tmp_path, {"test/a.js": tests})
    results = rig.run("mocha --reporter dot")
    assert rig.ran.green, rig.output
    assert "not for you" in results.hook_fault
    assert not results.has_failures


@each_age
def test_subtests_hooks_and_a_test_that_ends_the_process(tmp_path, age):
    tests = """
    import { test, describe, before } from 'node:test';
    test('outer', async (t) => {
      await t.test('good', () => {});
      await t.test('bad', () => { throw new RangeError('too far'); });
    });
    test('later', { todo: true }, () => { throw new Error('not yet'); });
    describe('suite', () => { before(() => { throw new Error('no'); }); test('a'); });
    """
    exits = "require('node:test')('exits', () => process.exit(0));"
    rig = rig_with(
        age, tmp_path, {"a.test.mjs": tests, "b.test.js": exits, "c.test.js": "'no tests'"}
    )
    results = rig.run("node --test --test-reporter=dot")
    assert outcomes(results) == {
        "a.test.mjs > outer": "error",
        "a.test.mjs > outer > good": "passed",
        "a.test.mjs > outer > bad": "error",
        "a.test.mjs > later": "skipped",
        "a.test.mjs > suite": "error",
        "a.test.mjs > suite > a": "error",
        "b.test.js > exits": "error",
        "c.test.js": "passed",
    }, rig.output
    assert results.named()["a.test.mjs > outer"].message == "RangeError: too far"
    assert results.named()["b.test.js > exits"].message == NEVER_ENDED
    rig.run("node --test --experimental-test-coverage c.test.js")
    assert "coverage report" in rig.output
    assert "agent_gate" not in rig.output
    rest = rig.run("node a.test.mjs", without=red(results))
    assert rig.ran.green, rig.output
    assert list(rest.named("passed")) == ["a.test.mjs > outer > good"]
    inner = rig.run("node --test", only=[results.named()["a.test.mjs > outer > good"]])
    assert outcomes(inner) == {
        "a.test.mjs > outer": "passed",
        "a.test.mjs > outer > good": "passed",
    }


@each_age
def test_tape(tmp_path, age):
    tests = """const test = require('tape');
    test('raises', () => { null.x; });
    test('compares', (t) => { t.deepEqual({ a: 1 }, { a: 2 }); t.equal(1, 2); t.end(); });
    test('old', (t) => {
      t.test('new', (inner) => { inner.ok(false); inner.end(); });
      t.test('other', (inner) => { inner.pass(); inner.end(); });
      t.end();
    });
    test('later', { skip: true }, () => {});
    """
    rig = rig_with(age, tmp_path, {"a.js": tests, "b.js": "require('tape'); require('./gone');"})
    first = rig.run("node a.js")
    assert outcomes(first) == {"a.js > raises": "error"}, rig.output
    results = rig.run("node a.js", without=red(first))
    assert outcomes(results) == {
        "a.js > compares": "assertion",
        "a.js > old": "passed",
        "a.js > old > new": "assertion",
        "a.js > old > other": "passed",
        "a.js > later": "skipped",
    }, rig.output
    compares, new = red(results)
    assert any(each.endswith("expected: { a: 2 } actual: { a: 1 }") for each in compares.failures)
    assert len(compares.failures) == 2
    chosen = {"a.js > old": "passed", new.name: "assertion"}
    assert passes(rig.run("tape a.js", only=[new], times=2)) == [chosen, chosen], rig.output
    assert not rig.run("tape a.js", without=[*red(first), compares, new]).has_failures
    assert rig.ran.green, rig.output
    assert outcomes(rig.run("node b.js")) == {"load ": "missing name"}


@pytest.mark.parametrize(("seconds", "count"), [(0, 2), (3600, 4)])
def test_a_runner_is_started_again_only_while_that_fits(tmp_path, monkeypatch, seconds, count):
    monkeypatch.setattr(selection, "SECONDS_TO_REPEAT", seconds)
    rig = rig_with("newest", tmp_path, {"a.js": "it('works', () => {});"})
    test = NamedResult("a.js > works", "listed", ("works",), "a.js")
    assert passes(rig.run("mocha a.js", only=[test], times=4)) == [{test.name: "passed"}] * count


@pytest.mark.parametrize(
    "code", ["new Buffer(1)", "require('node:test')('a', () => new Buffer(1))"]
)
def test_the_hooks_hide_no_deprecation(tmp_path, code):
    rig = Rig(tmp_path, {"a.js": code})
    rig.run("node --throw-deprecation --test a.js")
    assert not rig.ran.green
    assert "Buffer() is deprecated" in rig.output
