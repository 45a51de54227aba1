"""Run the benchmarks and print their tables as Markdown."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.common import describe_machine

SUITES = ("speed",)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suite", nargs="?", choices=SUITES, help="default: all of them")
parser.add_argument(
    "--tables", type=Path, help="a folder of NAME.csv.gz files: numbers, with the class last"
)
parser.add_argument("--repeats", type=int, default=5)

if __name__ == "__main__":
    arguments = parser.parse_args()
    if arguments.tables is not None and not arguments.tables.is_dir():
        parser.error(f"{arguments.tables} is not a folder")
    print(describe_machine())
    for suite in [arguments.suite] if arguments.suite else SUITES:
        import_module(f"benchmarks.{suite}").run(arguments.tables, arguments.repeats)
