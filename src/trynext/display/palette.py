"""The colors of pages and charts, by name, in light and in dark."""

from typing import NamedTuple


class Color(NamedTuple):
    light: str
    dark: str


# Light values must be unique, since svg.py maps them back to names. Neighboring series differ in lightness as well as
# hue, for color-blind readers and for gray print.
COLORS = {
    "paper": Color("#ffffff", "#15181d"),
    "panel": Color("#f4f6f9", "#1e232b"),
    "line": Color("#dfe3e9", "#343b46"),
    "ink": Color("#1c2330", "#e6e9ee"),
    "muted": Color("#596374", "#a2abb9"),
    "good": Color("#17753f", "#5fcf8c"),
    "warn": Color("#a84b00", "#f5ab5c"),
    "highlight": Color("#d1242f", "#ff7b7b"),
    "series0": Color("#2565c7", "#6ba7f7"),
    "series1": Color("#e07f10", "#f3b052"),
    "series2": Color("#13866b", "#4cc9a8"),
    "series3": Color("#c45aa0", "#e891c9"),
    "series4": Color("#5b40a8", "#a992f0"),
    "series5": Color("#35a5cc", "#8fdcf5"),
    "series6": Color("#8a5a33", "#c4956e"),
    "series7": Color("#8f9c1c", "#c6d35a"),
    "series8": Color("#7b8494", "#8993a3"),
    "series9": Color("#8c1d45", "#d9628c"),
}
SERIES = [color.light for name, color in COLORS.items() if name.startswith("series")]
PAPER, LINE, INK, MUTED, HIGHLIGHT = (COLORS[name].light for name in ("paper", "line", "ink", "muted", "highlight"))
