"""The environment of a process whose C is built with AddressSanitizer and UBSan."""

import os
import shlex
import subprocess

from tostatic.runtime.cpu.toolchains import find_compiler


def sanitizing_environment():
    """None without gcc's libasan. The process should drop LD_PRELOAD, which slows the compiler."""
    compiler = find_compiler()
    asked = [*compiler, "-print-file-name=libasan.so"]
    runtime = subprocess.run(asked, capture_output=True, text=True, check=False).stdout.strip()
    if not os.path.isabs(runtime) or "clang" in compiler[0]:
        return None
    return {
        "CC": shlex.join([*compiler, "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]),
        "LD_PRELOAD": runtime,
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
    }
