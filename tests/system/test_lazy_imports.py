"""What each use of tostatic imports, and that the compiler can be imported at any moment."""

import tostatic


def output(process):
    printed = process.communicate(timeout=120)[0]
    assert process.returncode == 0
    return printed.split()


def test_every_public_name_is_listed_and_can_be_had():
    assert set(tostatic.__all__) <= set(dir(tostatic))
    assert all(getattr(tostatic, name) for name in tostatic.__all__)
    assert not hasattr(tostatic, "to_statik")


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
