"""A long run of the generators, behind `scripts/fuzz`."""

import gc
import json
import multiprocessing
import os
import tempfile
import traceback
from collections import Counter
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path

import click

from program_check import KINDS, check_seeds, tally_seeds
from sanitizers import sanitizing_environment
from verifying import verify_every_pass

BATCH = 50  # Few enough for the cache of derivatives to keep all that a batch has recorded.


def start_worker():
    os.environ.pop("LD_PRELOAD", None)
    verify_every_pass()
    gc.set_threshold(20_000)


def run_batch(kind, seeds):
    errors, counts = tally_seeds(kind, seeds)
    texts = {seed: "".join(traceback.format_exception_only(e)) for seed, e in errors.items()}
    return {"counts": counts, "faults": texts}


def in_workers(kind, batches):
    """Each batch with its report. A crash costs one batch, and a new worker takes the next."""
    context = multiprocessing.get_context("spawn")
    while batches:
        with ProcessPoolExecutor(1, context, start_worker) as pool:
            for _ in range(min(len(batches), 20)):  # A process never unloads its libraries.
                seeds = batches.pop(0)
                try:
                    yield seeds, pool.submit(run_batch, kind, seeds).result()
                except BrokenProcessPool:
                    yield seeds, {"counts": {}, "faults": {f"in {seeds}": "the process crashed"}}
                    break


@click.command()
@click.argument("kind", type=click.Choice(KINDS))
@click.argument("start", type=click.IntRange(0))
@click.argument("stop", type=click.IntRange(0), required=False)
@click.option("--sanitize", is_flag=True, help="Build with AddressSanitizer and UBSan.")
@click.option("--log", type=Path, help="Keep the reports here, and skip the batches that it has.")
def main(kind, start, stop, sanitize, log):
    """Check the programs of the seeds from START up to STOP, on both back ends.

    With START alone, check that one, and shrink it if it fails.
    """
    if stop is None:
        verify_every_pass()
        return click.echo(dict(check_seeds(kind, [start])))
    scratch = Path(click.get_current_context().with_resource(tempfile.TemporaryDirectory()))
    os.environ["TOSTATIC_CACHE_DIR"] = str(scratch)
    if sanitize:
        if (environment := sanitizing_environment()) is None:
            raise click.UsageError("--sanitize needs gcc with libasan")
        os.environ.update(environment)
    batches = [range(k, min(k + BATCH, stop)) for k in range(start, stop, BATCH)]
    names = {seeds: f"{kind} {seeds}{' sanitized' * sanitize}" for seeds in batches}
    with open(log or scratch / "log", "a+", buffering=1, encoding="utf-8") as file:
        file.seek(0)
        reports = dict(map(json.loads, file))
        remaining = [seeds for seeds in batches if names[seeds] not in reports]
        for seeds, report in in_workers(kind, remaining):
            reports[names[seeds]] = report
            print(json.dumps([names[seeds], report]), file=file)
    counts, faults = Counter(), {}
    for name in names.values():
        counts.update(reports[name]["counts"])
        faults.update(reports[name]["faults"])
    for what, found in [*sorted(counts.items()), *faults.items(), ("faults", len(faults))]:
        click.echo(f"{what}: {found}")
    raise SystemExit(bool(faults))


if __name__ == "__main__":
    main(prog_name="scripts/fuzz")
