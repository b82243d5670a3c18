"""The commands `run`, `add` and `draw`. studies/README.md describes them."""

import argparse
import sys
from pathlib import Path

import gossiplab
from studies import collect, pages
from studies.sweeps import StudyError


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m studies")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="run the points that a study lacks, and store each as it ends")
    add = commands.add_parser("add", help="store the finished runs of a run folder or a sweep folder")
    for command in (run, add):
        command.add_argument("sweep", type=Path, help="a sweep file in a study's folder")
        command.add_argument("--no-times", action="store_true", help="store no times, as on a busy machine")
    run.add_argument("--runtime", default="local")
    run.add_argument("--workers", type=int)
    run.add_argument("--out", type=Path, default=Path("runs/studies"), help="where the whole runs are kept")
    add.add_argument("folder", type=Path)
    draw = commands.add_parser("draw", help="draw the pages' tables and figures from the stored runs")
    draw.add_argument("--check", action="store_true", help="write nothing, and fail if a file would change")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    if arguments.command == "run":
        options = {"runtime": arguments.runtime, "workers": arguments.workers}
        collect.run_missing(arguments.sweep, arguments.out, times=not arguments.no_times, **options)
    elif arguments.command == "add":
        collect.add_finished(arguments.sweep, arguments.folder, times=not arguments.no_times)
    else:
        pages.draw(check=arguments.check)


if __name__ == "__main__":
    try:
        main()
    except (StudyError, gossiplab.InputError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from here.", file=sys.stderr)
        sys.exit(130)
