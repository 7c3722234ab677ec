"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import argparse
import io
import sys
from collections.abc import Sequence

from .. import __version__
from . import compare, corpus, ctc, explain, lab, profile, verify


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0, 1 for a failed check, and 2 for a mistake in the call."""
    parser = argparse.ArgumentParser(
        prog="npuops", description="Run, explain and debug five Ascend operators on any laptop."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for module in (lab, explain, profile, ctc, corpus, compare, verify):
        module.add_to(commands)
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments[:1] == ["lab"]:
        arguments = lab.with_values_joined(arguments)
    options, unknown = parser.parse_known_args(arguments)
    options.unknown = unknown
    if options.unknown and options.command != "lab":  # Those are JupyterLab's.
        parser.error(f"unrecognized arguments: {' '.join(options.unknown)}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            errors="backslashreplace"
        )  # A console may lack a transcript's letters.
    try:
        return int(options.run(options))
    except BrokenPipeError:
        sys.stdout = None
        return 141
    except OSError as error:
        problem = (
            f"{error.filename2 or error.filename}: {error.strerror}"
            if error.filename
            else str(error)
        )
    except MemoryError as error:
        problem = f"out of memory ({error}); split the input"
    except (ValueError, TypeError) as error:
        problem = str(error)
    except KeyboardInterrupt:
        return 130
    print(f"npuops {options.command}: {problem}", file=sys.stderr)
    return 2
