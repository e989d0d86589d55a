"""A row of dots for each shape, on a logarithmic axis of time, as SVG."""

import math
from collections.abc import Mapping
from html import escape

COLOURS = ["#d1495b", "#00798c", "#edae49", "#8d99ae"]
LEFT, WIDTH, TOP, ROW = 150, 600, 62, 30


def dot_chart(title: str, rows: Mapping[str, Mapping[str, float | None]]) -> str:
    """`rows` gives, for each shape, each contender's microseconds."""
    times = [time for row in rows.values() for time in row.values() if time]
    low, high = math.floor(math.log10(min(times))), math.ceil(math.log10(max(times)))
    bottom = TOP + ROW * len(rows)
    names = list(next(iter(rows.values())))

    def x_of(time: float) -> float:
        return round(LEFT + WIDTH * (math.log10(time) - low) / (high - low), 1)

    def text(x: float, y: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    def mark(name: str, x: float, y: float) -> str:
        return f'<circle cx="{x}" cy="{y}" r="5" fill="{COLOURS[names.index(name)]}"/>'

    parts = ['<rect width="100%" height="100%" fill="white"/>', text(10, 18, title)]
    for i, name in enumerate(names):
        parts += [mark(name, LEFT + 130 * i, 40), text(LEFT + 130 * i + 10, 44, name)]
    for power in range(low, high + 1):
        x = x_of(10**power)
        parts += [f'<path d="M{x} {TOP}V{bottom}" stroke="#dddddd"/>', text(x, bottom + 16, f"{10**power:,}", "middle")]
    for i, (label, row) in enumerate(rows.items()):
        y = TOP + ROW * i + ROW // 2
        parts += [text(LEFT - 10, y + 4, label, "end"), f'<path d="M{LEFT} {y}h{WIDTH}" stroke="#eeeeee"/>']
        parts += [mark(name, x_of(time), y) for name, time in row.items() if time]
    size = f'width="{LEFT + WIDTH + 40}" height="{bottom + 26}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([opening, *parts, "</svg>\n"])
