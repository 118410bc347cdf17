// Runs first in every Node of a check, and hooks whichever test runner that process turns out to be.
'use strict';
const fs = require('fs');
const Module = require('module');

const hook = (name) => require(`./agent_gate_${name}.cjs`);
const isInATest = () => 'AGENT_GATE_IN_A_TEST' in process.env;

const VITEST = /\/vitest\/(vitest\.mjs|dist\/cli\.m?js)$/;
const OTHER_RUNNERS = /\/(jest(-cli)?\/bin\/jest\.js|mocha\/bin\/_?mocha(\.js)?|tape\/bin\/tape)$/;

function guarded(action) {
  try {
    hook('events').guarded(action)();
  } catch (error) {
    // This process cannot reach the file of events, so it runs with no hook and says nothing.
  }
}

function withoutFloor(owner, name) {
  if (!hook('events').judgesCoverage) owner[name] = async () => {};
}

// What to do with a module once it has loaded, by the end of its path.
const ON_LOAD = [
  [/\/jest-config\/build\/index\.js$/, (module) => { module.exports = hook('jest').withOurReporter(module.exports); }],
  [/\/mocha\/lib\/mocha\.c?js$/, (module) => hook('mocha').install(module.exports)],
  [/\/tape\/lib\/results\.js$/, (module) => hook('tape').install(module.exports)],
  [/\/c8\/lib\/commands\/check-coverage\.js$/, (module) => withoutFloor(module.exports, 'checkCoverages')],
  [/\/nyc\/index\.js$/, (module) => withoutFloor(module.exports.prototype, 'checkCoverage')],
];

function mainScript() {
  try {
    return fs.realpathSync(process.argv[1]);
  } catch (error) {
    return '';
  }
}

function mentionsNodeTest(script) {
  try {
    return !script.includes('/node_modules/') && /['"]node:test['"]/.test(fs.readFileSync(script));
  } catch (error) {
    return false;
  }
}

function waitForARunner() {
  Module.prototype.load = hook('around')(Module.prototype.load, () => {}, (module, file) => {
    const [, install] = ON_LOAD.find(([ending]) => ending.test(file)) || [];
    if (install && !isInATest()) guarded(() => install(module));
  });
}

// The shim took itself off PATH to find this Node, and npm's scripts need it again.
function keepShim() {
  const folder = `${__dirname}/shims/node`;
  if (process.env.AGENT_GATE_NODE_SHIM && process.env.PATH && !process.env.PATH.includes(folder)) {
    process.env.PATH = `${folder}:${process.env.PATH}`;
  }
}

if (!isInATest() && require('worker_threads').isMainThread) {
  const script = mainScript();
  keepShim();
  if (process.env.NODE_TEST_CONTEXT) {
    guarded(() => hook('node_test').install(script, true));
  } else if (process.execArgv.includes('--test')) {
    guarded(() => hook('node_test').installInParent());
  } else {
    if (VITEST.test(script) || OTHER_RUNNERS.test(script)) guarded(() => hook('events').runEarlierPasses('inherit'));
    if (VITEST.test(script)) guarded(() => hook('vitest').install(script.replace(VITEST, '/vitest')));
    else if (mentionsNodeTest(script)) guarded(() => hook('node_test').install(script, false));
    waitForARunner();
  }
}
