"""The `tostatic` command. Exit codes: 0 success, 1 a failed check or a bad input, 2 bad usage.

Each command imports what it needs, so that a script starts at once and imports NumPy itself.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

from tostatic.runtime import cache as kernels
from tostatic.tools.scripts import run_if_script

F = TypeVar("F", bound=Callable[..., Any])
_STAGES = ("source", "program", "optimized", "c", "cuda")
_FILE = click.Path(dir_okay=False, path_type=Path)
_EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@contextmanager
def _user_errors() -> Iterator[None]:
    from tostatic.tools.targets import BadUsage, UserError, reporting

    try:
        with reporting():
            yield
    except BadUsage as error:
        raise click.UsageError(str(error)) from None
    except UserError as error:
        click.echo(error, err=True)
        sys.exit(1)


def _targeted(command: F) -> F:
    """The arguments of a command that works on one function."""
    example = click.option(
        "--args",
        default="",
        metavar="ARGS",
        help='Example arguments: types, as in "f64[:,3], i64[:], int=5"; an .npz file; '
        "or a function in FILE that returns them.",
    )
    return click.argument("target", metavar="FILE:FUNC")(example(_user_errors()(command)))


class _Commands(click.Group):
    def main(self, args: Sequence[str] | None = None, *rest: Any, **options: Any) -> Any:
        """A script runs outside click, which would read its options and catch its errors."""
        if run_if_script(sys.argv[1:] if args is None else [*args]):
            return None
        return super().main(args, *rest, **options)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
def main() -> None:
    """Compile and differentiate unmodified NumPy functions."""


@main.command()
@click.argument("src", type=click.Path(exists=True, allow_dash=True, path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(allow_dash=True, path_type=Path),
    metavar="OUT",
    help="Write to this file or folder, not to standard output. Name SRC to convert in place.",
)
@click.option("--diff", is_flag=True, help="Print the changes as a unified diff; write nothing.")
@click.option("--check", is_flag=True, help="Exit with 1 if anything would change; write nothing.")
def convert(src: Path, output: Path | None, diff: bool, check: bool) -> None:
    """Rewrite every function in SRC: a file, a folder, or - for standard input.

    The result is plain Python that behaves as SRC does. SRC is never run.
    """
    from tostatic.tools import files

    output = None if output == files.STANDARD_STREAM else output
    if output and (diff or check):
        raise click.UsageError("--diff and --check write nothing, so they take no -o.")
    if src.is_dir() and not (diff or check) and (not output or output.is_file()):
        raise click.UsageError("A folder needs -o with a folder, or --diff, or --check.")
    jobs = files.plan(src, output)
    problems = []
    hidden = len(jobs) < 2 or diff or not sys.stderr.isatty()
    with click.progressbar(jobs, label="Converting", file=sys.stderr, hidden=hidden) as bar:
        for job in bar:
            try:
                result = job.run()
            except (SyntaxError, OSError) as error:
                problems.append(files.describe(error, job))
                continue
            if check and result.changed:
                problems.append(f"{result.name}: would be converted")
            if diff or not (output or check):
                click.echo(result.diff() if diff else result.after, nl=False)
    for problem in problems:
        click.echo(problem, err=True)
    sys.exit(1 if problems else 0)


@main.command()
@_targeted
@click.option("--stage", type=click.Choice(_STAGES), default="optimized", show_default=True)
def show(target: str, args: str, stage: str) -> None:
    """Print a function at one stage of compilation."""
    from tostatic.runtime.cpu.build import c_source
    from tostatic.runtime.cuda import cuda_source
    from tostatic.tools.targets import Target
    from tostatic.transpiler.api.static import to_static
    from tostatic.transpiler.passes import optimize
    from tostatic.transpiler.pipeline import recorded_program

    found = Target.find(target, args)
    if stage == "source":
        text = to_static(found.function).code
    else:
        program = recorded_program(found.function, found.make_args(), {})
        program = program if stage == "program" else optimize(program)
        text = {"c": c_source, "cuda": cuda_source}.get(stage, str)(program)
    click.echo(text.rstrip())


@main.command()
@_targeted
@click.option("--profile", is_flag=True, help="Run the function, and add the time of each line.")
@click.option("--html", type=_FILE, help="Write one self-contained page, and print nothing.")
def explain(target: str, args: str, profile: bool, html: Path | None) -> None:
    """Show line by line what is fused, copied, threaded or left to NumPy, and why.

    Exits with 1 if a statement has to run in Python.
    """
    from tostatic.tools.targets import Target, UserError
    from tostatic.transpiler.atomic import write_whole
    from tostatic.transpiler.explain.explanation import Explanation

    found = Target.find(target, args)
    explanation = Explanation(found.function, found.make_args(), {})
    if profile:
        explanation.profile()
    if html:
        write_whole(html, explanation.html().encode(errors="replace"))
    else:
        click.echo(explanation)
    if explanation.blockers:
        raise UserError(f"{found.name} cannot be compiled as a whole")


@main.command()
@_targeted
@click.option("--grad", is_flag=True, help="Also hold gradients against finite differences.")
@click.option(
    "--golden",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also compare with the outputs stored in DIR/FUNC.npz.",
)
@click.option("--update", is_flag=True, help="Store the plain function's outputs in DIR first.")
@click.option(
    "--tolerance",
    type=click.FloatRange(min=0),
    help="The largest error, relative to an array's largest element.  [default: by dtype]",
)
@click.option("--exact", is_flag=True, help="Compile with exact=True, and compare bits.")
def check(
    target: str,
    args: str,
    grad: bool,
    golden: Path | None,
    update: bool,
    tolerance: float | None,
    exact: bool,
) -> None:
    """Run a function plain and compiled, compare the two, and give the speed-up."""
    from tostatic.tools.check import Checker
    from tostatic.tools.targets import BadUsage, Target, UserError

    if update and not golden:
        raise BadUsage("--update needs --golden DIR.")
    if exact and tolerance is not None:
        raise BadUsage("--exact compares bits, so it takes no --tolerance.")
    checker, all_ok = Checker(lambda: Target.find(target, args), tolerance, exact), True
    for finding in checker.findings(grad, golden, update):
        click.echo(finding)
        all_ok &= finding.ok
    if not all_ok:
        raise UserError(f"{target}: the check has failed")


_gradient = click.option(
    "--grad",
    type=click.IntRange(min=0),
    multiple=True,
    metavar="N",
    help="Give the value and its gradient by argument N, counted from 0. May be repeated.",
)


def _differentiated(function: Any, positions: tuple[int, ...]) -> Any:
    from tostatic.transpiler.autodiff.frontend.api import value_and_grad

    return value_and_grad(function, positions) if positions else function


@main.command()
@_targeted
@_gradient
@click.option("-o", "--output", type=_FILE, required=True, help="The file to write.")
def save(target: str, args: str, grad: tuple[int, ...], output: Path) -> None:
    """Save a function as a program that loads without its source."""
    from tostatic.tools.targets import Target
    from tostatic.transpiler.saved import saving

    found = Target.find(target, args)
    saving.save(_differentiated(found.function, grad), output, *found.make_args())


@main.command()
@click.argument("program", type=_EXISTING_FILE)
@click.option("--inputs", type=_EXISTING_FILE, help="An .npz file with the arguments, by name.")
@click.option("-o", "--output", type=_FILE, required=True, help="The .npz file to write.")
@_user_errors()
def run(program: Path, inputs: Path | None, output: Path) -> None:
    """Run a Python script with its hot loops compiled, or run a saved program.

    \b
    tostatic run [--explain] SCRIPT.py [ARGS]...
    tostatic run PROGRAM [--inputs IN.npz] -o OUT.npz

    A script runs as under `python`, and all that follows its name is its own. With --explain
    before the name, the run ends with where the time went.

    For a saved PROGRAM, write its result and the arguments that it changes.
    """
    from tostatic.tools.outputs import run_saved

    for name, array in run_saved(program, inputs, output).items():
        click.echo(f"{name}: {array.dtype}{list(array.shape)}")


@main.command()
@_targeted
@_gradient
@click.option(
    "-o", "--output", type=_FILE, metavar="STEM", help="Write STEM.c and STEM.h.  [default: FUNC]"
)
def export(target: str, args: str, grad: tuple[int, ...], output: Path | None) -> None:
    """Write a function as a .c and .h pair that builds without Python."""
    from tostatic.tools.export import export as export_c
    from tostatic.tools.targets import Target

    found = Target.find(target, args)
    function = _differentiated(found.function, grad)
    for path in export_c(function, found.make_args(), output or Path(found.name)):
        click.echo(path)


@main.group()
def cache() -> None:
    """Look at or empty the cache of compiled kernels."""


@cache.command()
@_user_errors()
def info() -> None:
    """Print where the cache is, and how full."""
    sizes = [status.st_size for _, status in kernels.entries()]
    click.echo(f"folder: {kernels.folder()}\nfiles:  {len(sizes)}")
    click.echo(f"size:   {sum(sizes) / 2**20:.1f} MiB of {kernels.MAX_BYTES >> 20} MiB")


@cache.command()
@_user_errors()
def clear() -> None:
    """Remove every compiled kernel. Running programs are not disturbed."""
    count = len(kernels.entries())
    kernels.clear()
    click.echo(f"files removed: {count}")
