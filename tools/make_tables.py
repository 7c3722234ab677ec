"""Write the tables of docs/operators.md from the code. A test fails if they are out of date.

Usage: python tools/make_tables.py
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from npuops import CHIPS, explain
from npuops._util.dtypes import DEVICE_DTYPES
from npuops.catalogue import OPERATORS, example_arguments

PAGE = Path(__file__).parents[1] / "docs" / "operators.md"
MARK = "<!-- tools/make_tables.py writes all that follows. -->\n"


def table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def chips() -> str:
    rows = (
        [
            c.name,
            c.product,
            c.arch,
            ", ".join(c.examples),
            "saturates" if c.saturates else "IEEE",
            f"`{c.source}`",
        ]
        for c in CHIPS
    )
    return table(
        ["Chip", "Product", "Architecture", "Device names", "float16 overflow", "Source"], rows
    )


def routes(name: str) -> str:
    """A row for each group of chips that route alike."""
    groups = defaultdict(list)
    for chip in CHIPS:
        plans = (
            explain(OPERATORS[name], *example_arguments(name, d), chip=chip) for d in DEVICE_DTYPES
        )
        groups[tuple(plan.verdict for plan in plans)].append(chip.name)
    columns = sorted({verdict for verdicts in groups for verdict in verdicts} - {"refused"})
    rows = (
        [
            ", ".join(names),
            *(
                ", ".join(d for d, v in zip(DEVICE_DTYPES, verdicts, strict=True) if v == c)
                for c in columns
            ),
        ]
        for verdicts, names in groups.items()
    )
    return table(["Chips", *columns], rows)


def updated_page() -> str:
    written = PAGE.read_text("utf-8").partition(MARK)[0]
    intro = (
        "By the input's dtype, at a small size, with `jit_compile=False`.\n"
        "A dtype that a row leaves out is refused.\n"
    )
    sections = "".join(
        f"\n### {'cast, to float32' if name == 'cast' else name}\n\n{routes(name)}"
        for name in OPERATORS
        if "grad" not in name
    )
    return f"{written}{MARK}\n## Chips\n\n{chips()}\n## Where each call runs\n\n{intro}{sections}"


if __name__ == "__main__":
    PAGE.write_text(updated_page(), "utf-8")
