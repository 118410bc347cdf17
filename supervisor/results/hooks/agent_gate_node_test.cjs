// Records the tests of node:test from inside the process that runs them.
//
// A reporter of ours would not do: Node refuses to start when reporters and destinations do not
// pair up, and a reporter cannot choose tests. Each test is an AsyncResource, which is the way in.
'use strict';
const { createHook } = require('async_hooks');
const around = require('./agent_gate_around.cjs');
const events = require('./agent_gate_events.cjs');

const FLOORS = ['lineCoverage', 'branchCoverage', 'functionCoverage'];
const isSuite = (test) => test.constructor.name === 'Suite';
const isOurs = (test) => test.parent && (isSuite(test) || test.constructor.name === 'Test');

// Calls `action` with the prototype of Node's tests, once the first is made.
function onFirstTest(action) {
  const finder = createHook({
    init(_id, type, _trigger, root) {
      if (type !== 'Test' || typeof root.postRun !== 'function') return;
      finder.disable();
      events.guarded(action)(Object.getPrototypeOf(root));
    },
  }).enable();
}

// For `node --test` itself, which as a rule starts a child for each file.
function installInParent() {
  if (/test-isolation[= ]none/.test(process.execArgv.join(' '))) install('', false);
  else events.endGreenIfNarrowed();
  if (events.judgesCoverage) return;
  onFirstTest((Test) => {
    const { postRun } = Test;
    Test.postRun = function withoutFloors() {
      if (!this.parent && this.config) FLOORS.forEach((name) => Reflect.set(this.config, name, 0));
      return postRun.apply(this, arguments);
    };
  });
}

function install(script, isChild) {
  const place = events.placeOf(script);
  const seen = { test: false, failure: false, crash: undefined };
  if (isChild && (!events.isWantedPlace(place) || events.withoutPlaces.has(place))) {
    events.record('pause', {}); // Or the parent's TAP would be read, where this file passes.
    process.exit(0);
  }
  if (isChild) {
    events.runEarlierPasses('ignore');
    events.hideFromTests();
  }
  onFirstTest((Test) => listen(Test, script, seen));
  process.on('uncaughtExceptionMonitor', (error) => {
    seen.crash = seen.crash || events.textOf(error);
  });
  events.afterExit((code) => {
    const isRed = Boolean(process.exitCode || code);
    if (isRed && !seen.failure && (isChild || seen.test || seen.crash)) {
      events.record('load', { place, text: seen.crash || 'It failed outside its tests.' });
    } else if (!isRed && !seen.test && isChild) {
      events.record('passed', events.identify(script, [])); // Node counts the file as one test.
    }
  });
  events.endGreenIfNarrowed();
}

// A test makes its subtests as it runs, so nothing can be listed: asked to, this runs them all.
function listen(Test, script, seen) {
  const { start, run, postRun } = Test;
  const leftOut = new WeakSet();
  const recorded = new WeakSet();
  const isExcused = (test) => test && (test.skipped || test.isTodo || test.expectFailure || isExcused(test.parent));

  function identify(test) {
    const titles = [];
    let outermost = test;
    for (let each = test; each.parent; each = each.parent) {
      titles.unshift(each.name);
      outermost = each;
    }
    return events.identify(script || (outermost.loc && outermost.loc.file), titles);
  }

  const leaveOutIfUnwanted = events.guarded((test) => {
    if (!isOurs(test)) return;
    if (!seen.test) events.hideFromTests();
    seen.test = true;
    if (events.isWantedAmongNested(identify(test))) return;
    leftOut.add(test);
    Object.assign(test, { fn() {}, skipped: true, error: null, subtests: [], expectedAssertions: undefined });
    Object.assign(test.hooks, { before: [], after: [] });
  });

  const recordStart = events.guarded((test) => {
    if (isOurs(test) && !leftOut.has(test)) events.record('start', identify(test));
  });

  // Before Node counts the failure.
  const forgiveIfAsked = events.guarded((test) => {
    if (!isOurs(test) || !test.error || !events.isForgiven(identify(test).name)) return;
    const wasSeen = seen.failure;
    recordEnd(test);
    seen.failure = wasSeen;
    Object.assign(test, { passed: true, cancelled: false, error: null });
  });

  const recordEnd = events.guarded((test) => {
    if (!isOurs(test) || leftOut.has(test) || recorded.has(test)) return;
    recorded.add(test);
    const identity = identify(test);
    const hasFailed = !test.passed && !isExcused(test);
    if (hasFailed) seen.failure = true;
    if (isSuite(test) && !(hasFailed && test.error && test.error.failureType !== 'subtestsFailed')) {
      events.record('pause', identity);
    } else if (hasFailed) {
      events.record('failed', identity, failuresOf(test));
    } else {
      events.record(isExcused(test) ? 'skipped' : 'passed', identity);
    }
  });

  Test.start = around(start, leaveOutIfUnwanted);
  Test.run = around(run, recordStart);
  Test.postRun = around(postRun, forgiveIfAsked, recordEnd);
}

function failuresOf(test, label) {
  const { error } = test;
  const inner = test.subtests.filter((subtest) => subtest.error);
  if (inner.length && error && error.failureType === 'subtestsFailed') {
    return inner.flatMap((subtest) => failuresOf(subtest, subtest.name));
  }
  const isOfAHook = error && error.failureType === 'hookFailed';
  return [events.failure(error && error.cause !== undefined ? error.cause : error, isOfAHook ? false : undefined, label)];
}

module.exports = { install, installInParent };
