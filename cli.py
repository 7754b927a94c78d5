"""The `tostatic` command. Exit codes: 0 success, 1 a failed check or a bad input, 2 bad usage."""

import sys
from pathlib import Path

import click

from .transpiler.rewrite import files


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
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
