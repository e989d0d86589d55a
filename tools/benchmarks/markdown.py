"""The measured parts of docs/performance.md, each between a pair of marks."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def microseconds(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.1f}" if value < 1000 else f"{value:.0f}"


def replace_section(page: Path, name: str, text: str) -> None:
    marks = re.compile(f"(<!-- measured: {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    updated, count = marks.subn(lambda found: found[1] + text + found[2], page.read_text())
    if count != 1:
        raise SystemExit(f"{page} has no section '{name}'")
    page.write_text(updated)
