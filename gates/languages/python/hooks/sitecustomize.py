"""Runs first in every Python of a check, and waits for a test runner to be imported.

Python 2 reads this too. It gets no hooks, only its own sitecustomize.
"""

import os
import sys

_HOOKS = os.path.dirname(os.path.abspath(__file__))
_WATCHED = {
    "_pytest.config": "agent_gate_pytest",
    "unittest": "agent_gate_unittest",
    "doctest": "agent_gate_doctest",
    "tox": "agent_gate_tox",
    "nox": "agent_gate_tox",
}


def _load(name):
    from importlib.util import module_from_spec, spec_from_file_location

    if name not in sys.modules:
        spec = spec_from_file_location(name, os.path.join(_HOOKS, name + ".py"))
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _install(name, module):
    for shared in ("agent_gate_events", "agent_gate_python"):
        _load(shared)
    _load(_WATCHED[name]).install(module)


class _Watcher:
    """An import hook that finds nothing itself, and installs our hook once a runner has loaded."""

    def __init__(self):
        self.waiting = set(_WATCHED)

    def find_spec(self, name, path=None, target=None):
        if name not in self.waiting:
            return None
        from importlib.util import find_spec

        self.waiting.remove(name)
        try:
            spec = find_spec(name)
        finally:
            self.waiting.add(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, self)
        return spec

    def invalidate_caches(self):
        pass


class _Loader:
    def __init__(self, loader, watcher):
        self._loader, self._watcher = loader, watcher

    def __getattr__(self, name):
        return getattr(self._loader, name)

    def get_code(self, name):
        """`python -m` runs a module's code and never imports it, which would leave no hook."""
        if name == "doctest":
            return compile("import doctest; raise SystemExit(doctest._test())", name, "exec")
        return self._loader.get_code(name)

    def exec_module(self, module):
        module.__loader__ = module.__spec__.loader = self._loader
        self._watcher.waiting.discard(module.__name__)
        self._loader.exec_module(module)
        _install(module.__name__, module)


def _run_the_one_that_this_hides():
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if "sitecustomize" not in str(error):
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


sys.path[:] = [entry for entry in sys.path if entry != _HOOKS]
if sys.version_info >= (3, 6):  # noqa: UP036
    _watcher = _Watcher()
    sys.meta_path.insert(0, _watcher)
    for _name in [name for name in _WATCHED if name in sys.modules]:  # By a .pth file.
        _watcher.waiting.remove(_name)
        _install(_name, sys.modules[_name])
_this = sys.modules["sitecustomize"]  # Python 2 empties a module that nothing refers to.
_run_the_one_that_this_hides()
