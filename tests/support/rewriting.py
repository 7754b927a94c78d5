"""Running rewritten code with the plain hooks."""

import types

from tostatic.transpiler.rewrite import hooks, rewrite_code


def rewritten(function, using=hooks):
    """`function` built again from its rewritten code, over the same globals and cells."""
    function.__globals__["__ts__"] = using
    code = rewrite_code(function.__code__, function.__globals__)
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    closure = tuple(cells[name] for name in code.co_freevars)
    result = types.FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    result.__kwdefaults__ = function.__kwdefaults__
    return result


def hooks_with(**replacements):
    return types.SimpleNamespace(**{**vars(hooks), **replacements})


def run_module(source, filename="<module>"):
    namespace = {"__name__": "sample"}
    exec(compile(source, filename, "exec", dont_inherit=True), namespace)
    return namespace


def load_file(path, source):
    path.write_text(source, encoding="utf-8")
    return run_module(source, str(path))


def outcome(function, *args):
    """What a call logs, and then returns or raises. The log is the function's first argument."""
    log = []
    try:
        return log, function(log, *args)
    except Exception as error:
        return log, (type(error), str(error))
