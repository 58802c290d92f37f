"""Draws an SVG bar chart of the cases in a table that the benchmark has printed."""

from __future__ import annotations

import sys
from collections.abc import Iterable

_LEFT, _ONE, _ROW = 250, 280, 24
"""`_ONE` is the length of the baseline's bar."""


def draw(table: Iterable[str]) -> str:
    """Each row that has a range is a bar. Those without one are the baselines."""
    rows = ([cell.strip() for cell in line.split("|")] for line in table if " to " in line)
    bars = {f"{row[1]}: {row[2]}": float(row[6].split()[0]) for row in rows}
    height = _ROW * (len(bars) + 2)
    shapes = [
        f'<path d="M{_LEFT + _ONE} {_ROW}V{height - _ROW // 2}" stroke="#a9b1ba"/>',
        f'<text x="{_LEFT + _ONE}" y="16" text-anchor="middle">time without pkgbatch</text>',
    ]
    for place, (label, ratio) in enumerate(bars.items(), 1):
        y, x = place * _ROW + 6, _LEFT + ratio * _ONE - 6
        shapes += [
            f'<text x="{_LEFT - 8}" y="{y + 12}" text-anchor="end">{label}</text>',
            f'<rect x="{_LEFT}" y="{y}" width="{ratio * _ONE:.1f}" height="15" fill="#1f6fb2"/>',
            f'<text x="{x:.0f}" y="{y + 12}" text-anchor="end" fill="#fff">{ratio:.2f}</text>',
        ]
    size = f'width="{_LEFT + _ONE * max(1.3, *bars.values()) + 20:.0f}" height="{height}"'
    frame = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([frame, f'<rect {size} fill="white"/>', *shapes, "</svg>"])


if __name__ == "__main__":
    print(draw(sys.stdin))
