"""A pytest plugin that compares each compiled function with NumPy's, wherever a test calls one.

`scripts/numpy-tests` runs NumPy's own tests with it. As a test file is imported, each `f(...)`
becomes `__watched__(f)(...)`, which reaches methods and ufuncs too and patches nothing in NumPy.
The test gets NumPy's result, so it goes on after a difference. The run fails if there was one.
"""

import ast
import collections
import functools
import gc
import importlib.machinery
import sys
import threading
import types
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds

import tostatic
import tostatic.transpiler.record  # It fills the registry.
from one_call import SUBSCRIPTED, Call, difference, invoke
from state import walk
from tostatic.transpiler.registry import MEANINGS, Role

MOST_BYTES = 1 << 18  # In one array.
MOST_ITEMS = 400  # In all the lists and tuples of a call.
MOST_RECORDINGS = 5  # Of one compiled function; then a new one takes over.
MOST_KEPT = 200  # Compiled functions. Many tests collect garbage, which a large heap makes slow.
CALLERS = ("assert_raises", "assert_raises_regex", "raises", "assert_warns", "warns")


class WatchCalls(ast.NodeTransformer):
    def visit_Call(self, node):
        self.generic_visit(node)
        node.func = self.watched(node.func)
        return node

    def visit_Subscript(self, node):
        """`np.r_[key]` and its like become calls of `__getitem__`."""
        self.generic_visit(node)
        name = getattr(node.value, "attr", None) or getattr(node.value, "id", "")
        if name not in SUBSCRIPTED.values() or not isinstance(node.ctx, ast.Load):
            return node
        key = ast.Subscript(ast.Name("__key__", ast.Load()), node.slice, ast.Load())
        call = ast.Call(self.watched(ast.Name("__subscript__", ast.Load())), [node.value, key], [])
        return ast.copy_location(call, node)

    def watched(self, function):
        return ast.Call(ast.Name("__watched__", ast.Load()), [function], [])


class Loader(importlib.machinery.SourceFileLoader):
    def __init__(self, spec, watched):
        super().__init__(spec.name, spec.origin)
        self.watched = watched

    def exec_module(self, module):
        tree = WatchCalls().visit(ast.parse(Path(self.path).read_bytes()))
        vars(module).update(__watched__=self.watched, __key__=np.s_, __subscript__=subscript)
        exec(compile(ast.fix_missing_locations(tree), self.path, "exec"), vars(module))


def subscript(builder, key):
    return builder[key]


def is_compiled(function):
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ndarray | np.generic | np.ufunc):
        cls = np.ufunc if isinstance(owner, np.ufunc) else np.ndarray
        function = getattr(cls, function.__name__, None)
    return isinstance(function, np.ufunc) or id(function) in compiled_functions()


@functools.cache
def compiled_functions():
    def is_numpy(target):
        owner = getattr(target, "__objclass__", target)
        return str(getattr(owner, "__module__", "")).startswith("numpy")

    # What `np.errstate` returns has a meaning only in a `with` statement.
    return {
        *map(
            id,
            [subscript, *MEANINGS[Role.DECOMPOSITION], *filter(is_numpy, MEANINGS[Role.PRIMITIVE])],
        )
    } - {id(np.errstate)}


def signature(value):
    """What a recording may depend on, which leaves out the elements of arrays and floats."""
    if isinstance(value, np.ndarray):
        return type(value), value.dtype, tuple(min(n, 2) for n in value.shape), value.flags.num
    if type(value) in (tuple, list):
        return type(value), *map(signature, value[:8])
    if type(value) is dict:
        return tuple((key, signature(item)) for key, item in value.items())
    if type(value) is int:
        return max(-3, min(value, 3)), value.bit_length() // 8
    return value if type(value) in (str, bool, type, np.ufunc) else type(value)


def is_large(value):
    for count, (_, item) in enumerate(walk(value, "")):
        if count > MOST_ITEMS:
            return True
        if isinstance(item, np.ndarray):
            low, high = byte_bounds(item)
            if max(item.size * max(item.itemsize, 1), high - low) > MOST_BYTES:
                return True
    return False


class Comparison:
    def __init__(self, config):
        self.config, self.options = config, config.option
        self.test, self.busy = "on import", False
        self.counts, self.calls = collections.Counter(), collections.Counter()
        self.compiled, self.differences, self.unlisted = {}, 0, []

    def find_spec(self, name, path=None, target=None):
        if not name.rpartition(".")[2].startswith("test_"):
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec is not None:
            spec.loader = Loader(spec, self.watched)
        return spec

    def watched(self, function):
        if self.busy or threading.current_thread() is not threading.main_thread():
            return function
        if isinstance(function, types.FunctionType) and function.__name__ in CALLERS:
            return lambda *args, **kwargs: function(*map(self.watched, args), **kwargs)
        if not is_compiled(function):
            return function
        caller = sys._getframe(1)
        while caller.f_globals is globals():
            caller = caller.f_back
        return functools.partial(self.call, function, (caller.f_code.co_filename, caller.f_lineno))

    def call(self, function, line, /, *args, **kwargs):
        call = Call(function, args, kwargs)
        copies = self.copies_if_wanted(call, line)
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            self.compare(call, line, copies, too_large=isinstance(error, MemoryError))
            raise
        self.compare(call, line, copies, too_large=bool(copies) and is_large(result))
        return result

    def copies_if_wanted(self, call, line):
        """Arguments for NumPy's function, for the compiled one and for the report; or none."""
        if self.calls[line, call.name] >= self.options.per_line:
            return self.skip("repeated")
        call.signature = call.function, signature(call.args), signature(call.kwargs)
        self.calls[line, call.signature] += 1
        if self.calls[line, call.signature] > self.options.per_signature:
            return self.skip("repeated")
        self.calls[line, call.name] += 1
        self.counts["wanted"] += 1
        if self.counts["wanted"] % self.options.every:
            return self.skip("outside the sample")
        if is_large((call.args, call.kwargs)):
            return self.skip("too large")
        try:
            return [call.copied() for _ in range(3)]
        except Exception:  # Such as for a generator.
            return self.skip("impossible to copy")

    def skip(self, reason):
        self.counts[f"skipped, {reason}"] += 1

    def compare(self, call, line, copies, too_large):
        if too_large:
            self.skip("too large")
        if too_large or not copies:
            return
        self.busy = True
        try:
            found = difference(call, self.compiled_for(call), *copies[:2])
            self.counts["compared"] += 1
        except tostatic.ConversionError:
            self.counts["fell back"] += 1
            del self.compiled[call.signature]
            found = None
        finally:
            self.busy = False
        if found:
            site = f"{Path(line[0]).name}:{line[1]}"
            self.differences += 1
            self.unlisted.append(f"{self.test} ({site})\n  {Call(*copies[2])}\n  {found}")

    def compiled_for(self, call):
        """Calls of one signature share a compiled function, which also tests its guards."""
        compiled = self.compiled.pop(call.signature, None)
        if compiled is None or compiled.stats.recordings >= MOST_RECORDINGS:
            compiled = tostatic.to_static(invoke, full_graph=True, backend=self.options.backend)
        self.compiled[call.signature] = compiled
        if len(self.compiled) > MOST_KEPT:
            del self.compiled[next(iter(self.compiled))]
        return compiled

    def pytest_collection_finish(self):
        gc.freeze()

    def pytest_runtest_logstart(self, nodeid):
        self.test = nodeid

    def pytest_runtest_logfinish(self):
        """List differences as they are found, since a whole run is long."""
        writer = self.config.get_terminal_writer()
        while self.unlisted:
            writer.write(f"\n{self.unlisted.pop(0)}\n", flush=True)

    def pytest_sessionfinish(self, session):
        """A test that counts references or warnings fails under this plugin, which is no fault."""
        if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            session.exitstatus = int(bool(self.differences) or not self.counts["compared"])

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.section(f"NumPy {np.__version__} and the {self.options.backend} back end")
        self.counts.pop("wanted", None)
        counts = [f"{count} calls {what}" for what, count in sorted(self.counts.items())]
        for text in (*counts, f"{self.differences} differences"):
            terminalreporter.line(text)


def pytest_addoption(parser):
    add = parser.getgroup("tostatic").addoption
    add("--backend", default="reference", choices=["reference", "native"])
    add("--every", type=int, default=1, help="compare only one call in so many")
    add("--per-line", type=int, default=60, help="the most calls to compare for a line of a test")
    add("--per-signature", type=int, default=3, help="the most of those with the same types")


def pytest_configure(config):
    comparison = Comparison(config)
    config.pluginmanager.register(comparison)
    sys.meta_path.insert(0, comparison)
