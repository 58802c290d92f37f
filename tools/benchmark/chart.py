"""Draws an SVG bar chart of each tool's cold time over that of the native commands."""

from __future__ import annotations

from collections.abc import Mapping

_LEFT, _WIDTH, _ROW = 190, 470, 22


def draw(ratios: Mapping[str, Mapping[str, float]]) -> str:
    """Returns the chart for ratios that are keyed by case, and then by tool."""
    scale = _WIDTH / max(ratio for tools in ratios.values() for ratio in tools.values())
    shapes, y = [], 8
    for case, tools in ratios.items():
        shapes.append(
            f'<text x="10" y="{y + 16}" font-weight="bold">{case}: cold time over the floor</text>'
        )
        for tool, ratio in sorted(tools.items(), key=lambda item: item[1]):
            y += _ROW
            colour = "#1f6fb2" if "pkgbatch" in tool else "#a9b1ba"
            shapes += [
                f'<text x="{_LEFT - 8}" y="{y + 16}" text-anchor="end">{tool}</text>',
                f'<rect x="{_LEFT}" y="{y + 4}" width="{ratio * scale:.1f}" height="15"'
                f' fill="{colour}"/>',
                f'<text x="{_LEFT + ratio * scale + 6:.1f}" y="{y + 16}">{ratio:.2f}</text>',
            ]
        y += _ROW + 12
    size = f'width="{_LEFT + _WIDTH + 60}" height="{y}"'
    frame = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([frame, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
