// `around(method, before, after)` gives `method`, with a call on its object before and after it.
//
// It is compiled under a name of its own. Node drops some deprecation warnings while any frame on
// the stack is in a node_modules, as these files are.
'use strict';

function around(method, before, after = () => {}) {
  return function hooked(...given) {
    before(this);
    const result = method.apply(this, given);
    after(this, ...given);
    return result;
  };
}

module.exports = require('vm').runInThisContext(`'use strict'; (${around})`, { filename: 'agent-gate' });
