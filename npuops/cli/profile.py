"""npuops profile: the time that a device spent on AiCpu, and why."""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..profile import Profile, read_profile
from .common import print_json


def add_to(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser(
        "profile",
        help="explain the time on AiCpu in a device's profile",
        epilog="example: npuops profile kernel_details.csv --chip A2",
    )
    add = parser.add_argument
    add("file", type=Path, metavar="PATH", help="the profiler's folder, or a CSV file from it")
    add("--chip", help="the chip that ran it (default: say which chips fit)")
    add("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_run)


def _as_data(profile: Profile) -> dict[str, object]:
    return {
        "chip": profile.chip and profile.chip.name,
        "microseconds": profile.microseconds,
        "on_aicpu": [*map(asdict, profile.on_aicpu)],
        "disagreements": [*map(asdict, profile.disagreements)],
        "fitting_chips": [chip.name for chip in profile.fitting_chips],
        "gaps": profile.gaps,
    }


def _run(options: Namespace) -> int:
    profile = read_profile(options.file, options.chip)
    if options.json:
        print_json(_as_data(profile))
    else:
        print(profile)
    return 0
