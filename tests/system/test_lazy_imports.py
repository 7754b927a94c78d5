"""What each use of tostatic imports, and that the compiler can be imported at any moment."""

import tostatic

# All that only a miss may import.
HEAVY = (
    *("gast", "tostatic.program.ops", "tostatic.runtime.loops", "tostatic.runtime.cpu.emit"),
    *(f"tostatic.transpiler.{name}" for name in ("record", "library", "passes", "autodiff.core")),
    *("tostatic.transpiler.calltime.guards.guard_set", "hashlib", "subprocess", "tempfile"),
)


def output(process):
    printed = process.communicate(timeout=120)[0]
    assert process.returncode == 0
    return printed.split()


def test_every_public_name_is_listed_and_can_be_had():
    assert set(tostatic.__all__) <= set(dir(tostatic))
    assert all(getattr(tostatic, name) for name in tostatic.__all__)
    assert not hasattr(tostatic, "to_statik")


def test_decorating_and_cached_calls_import_none_of_the_compiler(python, cold):
    script = f"""
        import sys

        import tostatic

        print("numpy" in sys.modules)
        import numpy as np

        class Particle:
            def __init__(self, x):
                self.x, self.tag = x, None

        steps = 0
        noisy = tostatic.not_to_static(lambda x: float(x[0]), returns=float)
        tostatic.custom_vjp(np.sin), tostatic.hooks, tostatic.ConversionError

        @tostatic.to_static
        def advance(particles, a):
            global steps
            for each in particles:
                each.x += np.linalg.solve(a, a[0])[0]
            steps += 1
            return {{"total": particles[-1].x}}

        @tostatic.to_static
        def with_graph_breaks(x):
            sys.getswitchinterval()
            for _ in range(500):
                x = np.sqrt(x + noisy(x))
            return x[0]

        slope = tostatic.grad(lambda x: np.sum(x**2))
        advance([Particle(1.0) for _ in range(100)], np.eye(9))
        with_graph_breaks(np.ones(3000)), slope(np.ones(3))
        tostatic.to_static(lambda u: u[2:] - u[:-2])(np.ones(SIZE))
        real = [name for name, each in sys.modules.items() if type(each) is type(sys)]
        print(*[name for name in real if name.startswith({HEAVY!r})])
    """
    first, second = (output(python(script.replace("SIZE", n))) for n in ("9", "12"))
    assert "tostatic.transpiler.record" in first
    assert second == ["False"]


def test_the_compiler_is_imported_under_a_patch_and_after_ctrl_c(python):
    script = """
        import sys
        from unittest import mock

        import numpy as np
        from tostatic import to_static

        @to_static(full_graph=True, backend="reference")
        def f(x):
            print("printed")
            return np.sum(x)

        def interrupt_once(frame, event, _):
            is_registering = frame.f_code.co_name == "register" and event == "return"
            if is_registering and "library" in frame.f_back.f_code.co_filename:
                raise KeyboardInterrupt

        sys.setprofile(interrupt_once)
        try:
            f(np.ones(3))
        except KeyboardInterrupt:
            print("interrupted")
        with mock.patch("builtins.print", lambda text: None), mock.patch("numpy.sum", lambda x: -1):
            patched = f(np.ones(3))
        print(patched, f(np.ones((2, 2))))
    """
    assert output(python(script)) == ["interrupted", "printed", "-1", "4.0"]


def test_our_sources_are_compiled_once_where_python_keeps_no_bytecode(python, cold, tmp_path):
    script = f"""
        import sys
        import numpy

        sys.dont_write_bytecode, compiled = True, []
        import tostatic

        sys.pycache_prefix = {str(tmp_path / "empty")!r}
        sys.addaudithook(lambda event, given: event == "compile" and compiled.append(given[1]))
        tostatic.ConversionError
        print(any(str(each).endswith("transpiler/errors.py") for each in compiled))
    """
    assert [output(python(script)) for _ in range(2)] == [["True"], ["False"]]
    assert not (tmp_path / "empty").exists()
