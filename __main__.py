"""The entry point of `tostatic` and `python -m tostatic`. A script starts without click."""

import sys

from tostatic.tools.scripts import run_if_script


def main() -> None:
    if not run_if_script(sys.argv[1:]):
        from tostatic import cli

        cli.main(prog_name="tostatic")


if __name__ == "__main__":
    main()
