// What the hooks for Node share: the request, and the file of events. They run on Node 12 and later.
'use strict';
const fs = require('fs');
const path = require('path');
const { inspect } = require('util');

// Set while a runner runs its tests. A runner that finds it set was started by one of those tests.
const IN_A_TEST = 'AGENT_GATE_IN_A_TEST';
const REPEAT = 'AGENT_GATE_REPEAT'; // Which pass over the tests this process makes.
const PRELOAD = `--require=${__dirname}/agent_gate_node.cjs`;
const LONGEST_TEXT = 4000;
const MOCHAS_HOOK = /^"(before|after) (each|all)" hook/;

// Tests replace what is global, so all that is needed while they run is taken now.
const { stringify } = JSON;
const { relative, resolve } = path;
const { from: bytesOf } = Buffer;
const { pid } = process;

const request = JSON.parse(fs.readFileSync(`${__dirname}/../request.json`, 'utf8'));
const hasOnly = request.only.length > 0;
const places = new Set(request.places);
const isNarrowed = hasOnly || places.size > 0 || request.lists_only;
const only = request.only
  .filter((test) => test.name.includes(' > ') || test.name === test.place)
  // For one of Mocha's hooks to run, the tests of its suite have to.
  .map((test) => Object.assign(test, { patterns: test.patterns.filter((title) => !MOCHAS_HOOK.test(title)) }))
  .map((test) => Object.assign(test, { titles: test.patterns.map((each) => new RegExp(`^${each}$`)) }));
const onlyPlaces = new Set(only.map((test) => test.place));
const forgiven = request.forgiven && new RegExp(`^(?:${request.forgiven})$`);
const skipped = new Set(request.skipped);
const withoutPlaces = new Set(request.without_places);

let repeat = Number(process.env[REPEAT] || 0);
let hasFault = false;

// mock-fs replaces the binding beneath `fs`, so even a function taken from `fs` would write to it.
function openEvents() {
  const descriptor = fs.openSync(`${__dirname}/../events`, 'a');
  const wasQuiet = process.noDeprecation;
  try {
    if (!wasQuiet) process.noDeprecation = true;
    const binding = process.binding('fs');
    const write = binding.writeBuffer.bind(binding);
    return (bytes) => write(descriptor, bytes, 0, bytes.length, null, undefined, {});
  } catch (noBinding) {
    return fs.writeSync.bind(fs, descriptor);
  } finally {
    if (!wasQuiet) delete process.noDeprecation;
  }
}
const append = openEvents();

// `fields` are those of an event. Each of `failures` comes from `failure`.
function record(kind, fields, failures) {
  if (hasFault) return;
  const event = Object.assign({ ecosystem: 'javascript', kind, process: pid, repeat, failures }, fields);
  try {
    append(bytesOf.call(Buffer, `${stringify(event)}\n`));
  } catch (error) {
    // The results are then missing, which is no reason for the tests to fail.
  }
}

// Says that a hook met an exception of its own. This process's hooks then do nothing more.
function recordFault(error) {
  record('fault', { text: `The hook for javascript raised ${textOf(error)}` });
  hasFault = true;
}

// `action`, but an exception in it is recorded as our fault, and never reaches the runner.
function guarded(action) {
  return function callGuarded() {
    try {
      const result = hasFault ? undefined : action.apply(this, arguments);
      return result && result.catch ? result.catch(recordFault) : result;
    } catch (error) {
      return recordFault(error);
    }
  };
}

function placeOf(file) {
  const place = relative(request.root, resolve(file || request.root));
  return place.startsWith('..') ? '' : place;
}

function identify(file, titles) {
  const place = placeOf(file);
  const definition = titles.map(String);
  return { name: [place, ...definition].join(' > '), place, definition };
}

function textOf(error) {
  try {
    if (typeof error === 'string' || !error || !error.message) return String(error).slice(0, LONGEST_TEXT);
    // An error from one of Mocha's workers has lost its name.
    const name = error.name || ('actual' in error ? 'AssertionError' : 'Error');
    return `${name}: ${error.message}`.slice(0, LONGEST_TEXT);
  } catch (unprintable) {
    return '';
  }
}

// A message is often the same whatever was compared, as that of a snapshot is.
function valuesOf(error) {
  try {
    const isText = typeof error === 'string';
    const actual = isText ? error.split(/\n\s+at /)[0].split('\n').slice(1).join('\n') : error.actual;
    if (actual === undefined) return '';
    return (typeof actual === 'string' ? actual : inspect(actual, { depth: 5 })).slice(0, LONGEST_TEXT);
  } catch (unprintable) {
    return '';
  }
}

// `isAssertion` is left out where only the text can tell.
function failure(error, isAssertion, label) {
  return { text: textOf(error), values: valuesOf(error), is_assertion: isAssertion, label };
}

function hideFromTests() {
  const { env } = process;
  env[IN_A_TEST] = '1';
  const others = (list) => list.split(':').filter((entry) => !entry.startsWith(__dirname)).join(':');
  const cleaned = {
    NODE_OPTIONS: (env.NODE_OPTIONS || '').split(PRELOAD).join('').trim(),
    PYTHONPATH: others(env.PYTHONPATH || ''),
    PATH: others(env.PATH || ''),
    AGENT_GATE_NODE_SHIM: '',
    [REPEAT]: '',
  };
  for (const name of Object.keys(cleaned)) {
    if (cleaned[name]) env[name] = cleaned[name];
    else delete env[name];
  }
}

// Calls `action(code)` after every other listener for the exit, which may each set the exit code.
function afterExit(action) {
  const { emit } = process;
  process.emit = function emitThenAct(name, code) {
    const result = emit.apply(this, arguments);
    if (name === 'exit') guarded(action)(code);
    return result;
  };
}

// What a narrowed run asks for may be in the command's next step, so this one ends green.
function endGreenIfNarrowed() {
  if (!isNarrowed) return;
  const { reallyExit } = process;
  afterExit(() => { process.exitCode = 0; });
  process.reallyExit = (code) => reallyExit.call(process, hasFault ? code : 0);
}

// Nothing can undo what a test did to a Node process, so each pass but the last is this same
// command, started again before anything has loaded here. The runner's own start is then paid each
// time, so a slow one makes fewer passes.
function runEarlierPasses(stdio) {
  if (REPEAT in process.env || process.send) return;
  const began = Date.now();
  const twoMoreFit = () => !repeat || ((Date.now() - began) / repeat) * (repeat + 2) <= request.seconds_to_repeat * 1000;
  for (; repeat < request.times - 1 && twoMoreFit(); repeat += 1) {
    const env = Object.assign({}, process.env, { [REPEAT]: repeat });
    const words = [...process.execArgv, ...process.argv.slice(1)];
    require('child_process').spawnSync(process.execPath, words, { env, stdio });
  }
  process.env[REPEAT] = repeat;
}

function isWantedPlace(place) {
  return (!hasOnly || onlyPlaces.has(place)) && (!places.size || places.has(place));
}

// For each chosen test that is this one, inside it or around it: how many levels further in it is.
// A title may differ in each run, as one with a UUID does.
function relationsToOnly({ place, definition }) {
  const fits = (test) => test.titles.every((title, at) => at >= definition.length || title.test(definition[at]));
  return only.filter((test) => test.place === place && fits(test)).map((test) => test.titles.length - definition.length);
}

// Whether to run a test that has none inside it.
function isWanted(identity) {
  return isWantedPlace(identity.place) && (!hasOnly || relationsToOnly(identity).some((levels) => levels <= 0));
}

// Whether to run a test that may have others inside it, or be inside another.
function isWantedAmongNested(identity) {
  if (!isWantedPlace(identity.place)) return false;
  if (hasOnly) return relationsToOnly(identity).length > 0;
  return !skipped.has(identity.name) || request.skipped.some((name) => name.startsWith(`${identity.name} > `));
}

// Jest and Vitest join titles with spaces. This may match more tests than were asked for.
function patternOfTitles(ending) {
  const titles = only.map((test) => test.patterns.join('(?: | > )') + ending);
  return titles.length && !request.lists_only ? titles.join('|') : '$^.';
}

module.exports = {
  hasOnly,
  isNarrowed,
  listsOnly: request.lists_only,
  judgesCoverage: request.judges_coverage,
  isForgiving: Boolean(forgiven) || withoutPlaces.size > 0,
  // The only files to load, if the request limits them.
  wantedFiles: hasOnly || places.size
    ? [...(hasOnly ? onlyPlaces : places)].filter(isWantedPlace).map((place) => path.join(request.root, place))
    : undefined,
  skipped,
  withoutPlaces,
  afterExit,
  endGreenIfNarrowed,
  failure,
  guarded,
  hasFault: () => hasFault,
  hideFromTests,
  identify,
  // Whether a failure of this test must not decide the exit code. It is recorded all the same.
  isForgiven: (name) => Boolean(forgiven) && !hasFault && forgiven.test(name),
  isWanted,
  isWantedAmongNested,
  isWantedPlace,
  patternOfTitles,
  placeOf,
  record,
  runEarlierPasses,
  textOf,
};
