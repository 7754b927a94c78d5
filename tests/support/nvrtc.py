"""NVIDIA's run-time compiler, from its own wheel. It needs no GPU."""

import ctypes
import importlib.metadata
from functools import cache

# What CuPy adds to the options of every raw kernel.
CUPY_OPTIONS = ("--std=c++17", "-ftz=true", "--device-as-default-execution-space")


@cache
def library():
    """None where the wheel is not installed: NVIDIA makes none for macOS."""
    try:
        files = importlib.metadata.files("nvidia-cuda-nvrtc")
    except importlib.metadata.PackageNotFoundError:
        return None
    paths = sorted(str(file.locate()) for file in files if file.name.startswith("libnvrtc"))
    return [ctypes.CDLL(path) for path in paths if ".alt." not in path][-1]


def compile_for_sm_90(source, options):
    """The PTX, once it has also been assembled into machine code."""
    nvrtc, program = library(), ctypes.c_void_p()
    if nvrtc is None:
        return None
    flags = [
        flag.encode() for flag in (*options, *CUPY_OPTIONS, "-arch=sm_90", "--Ofast-compile=max")
    ]

    def text(what):
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
        return buffer.value.decode()

    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"module.cu", 0, None, None)
    try:
        failed = nvrtc.nvrtcCompileProgram(
            program, len(flags), (ctypes.c_char_p * len(flags))(*flags)
        )
        assert not failed, text("ProgramLog")
        return text("PTX")
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
