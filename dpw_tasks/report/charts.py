"""The report's Altair charts, drawn to SVG here so that the page needs no script.

Users' text enters a chart only as the value of a text mark: never as a field name, a scale's domain
or an expression.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
import vl_convert
from markupsafe import Markup

from dpw_tasks.report.text import as_share, printable
from dpw_tasks.results import Bar

# Text in a scaled drawing becomes unreadable, so charts over time are drawn once at each width.
WIDE, NARROW = 880, 330
HALF = 370  # two charts side by side
LETTER = 7  # pixels, on average

INK, MUTED, GRID, TRACK, BLUE = "#1d2733", "#566270", "#dde1e6", "#eef0f3", "#86aed6"
FONT = "Helvetica, Arial, Liberation Sans, sans-serif"


@dataclass(frozen=True)
class Lane:
    """A row of the timeline, and for each window whether it is marked there."""

    label: str
    colour: str
    marked: Sequence[bool]


def timeline(windows: Sequence[str], lanes: Sequence[Lane], width: int) -> Markup:
    """Windows from left to right. The lane that a mark lies in says what it means; colour only repeats it."""
    lane_height, thickness = 40, 14
    height, step = len(lanes) * lane_height, width / len(windows)
    middles = [row * lane_height + 26 for row in range(len(lanes))]

    def strip(marked: Sequence[bool], y: int, colour: str) -> alt.Chart:
        spans = [{"x": round(start, 1), "end": round(end, 1)} for start, end in _spans(marked, step)]
        return (
            _chart(spans)
            .mark_rect(color=colour, y=y - thickness // 2, y2=y + thickness // 2)
            .encode(x=_pixels(alt.X, "x"), x2="end:Q")
        )

    layers = [
        _labels([(0, y - 16, lane.label) for y, lane in zip(middles, lanes, strict=True)], "left", width)
    ]
    for y, lane in zip(middles, lanes, strict=True):
        layers += [strip([True] * len(windows), y, TRACK), strip(lane.marked, y, lane.colour)]
    layers += _axis_labels(windows, width, height + 6)
    return _draw(layers, width, height, bottom=18)


def distribution(bars: Sequence[Bar]) -> Markup:
    """Each range's share of rows, in the reference (outlined) and the window (filled), with intervals."""
    row_height, thickness, right = 28, 10, 18
    gutter = 14 + LETTER * min(max(len(bar.label) for bar in bars), 22)
    rows = [
        {
            "side": side,
            "y": row * row_height + offset,
            "top": row * row_height + offset - thickness // 2,
            "bottom": row * row_height + offset + thickness // 2,
            **{part: as_share(share) for part, share in estimate.model_dump().items()},
        }
        for row, bar in enumerate(bars)
        for side, estimate, offset in (("reference", bar.reference, 9), ("current", bar.current, 19))
    ]
    axis = alt.Axis(format="~%", tickCount=4, title="Share of rows, noised", titleFontWeight="normal")
    top = max(0.01, *(as_share(side.high) for bar in bars for side in (bar.reference, bar.current)))
    scale = alt.Scale(domain=[0, top * 1.02], nice=False)
    sides = ["reference", "current"]
    shares = (
        _chart(rows)
        .mark_rect(strokeWidth=0.8)
        .encode(
            x=alt.X("value:Q", scale=scale, axis=axis),
            x2=alt.datum(0),
            y=_pixels(alt.Y, "top"),
            y2="bottom:Q",
            fill=alt.Fill("side:N", scale=alt.Scale(domain=sides, range=["white", BLUE]), legend=None),
            stroke=alt.Stroke("side:N", scale=alt.Scale(domain=sides, range=["#8a94a0", BLUE]), legend=None),
        )
    )
    intervals = (
        _chart(rows)
        .mark_rule(color=INK, strokeWidth=1.5, strokeCap="round")
        .encode(x="low:Q", x2="high:Q", y=_pixels(alt.Y, "y"))
    )
    names = [(-8, (row + 0.5) * row_height, bar.label) for row, bar in enumerate(bars)]
    return _draw(
        [shares, intervals, _labels(names, "right", gutter - 10)],
        HALF - gutter - right,
        len(bars) * row_height,
        left=gutter,
        right=right,
        bottom=38,
    )


def spending(days: Sequence[str], spent: Sequence[float], caps: Sequence[float], width: int) -> Markup:
    """The most spent on any one row, and the cap, after each entry of the ledger."""
    gutter, height = 44, 130
    inner = width - gutter
    step = inner / len(days)
    # Each level is repeated at the right edge, so that the last entry has a width too.
    levels = [*zip(spent, caps, strict=True), (spent[-1], caps[-1])]
    corners = [
        {"x": round(entry * step, 1), "spent": level[0], "cap": level[1]}
        for entry, level in enumerate(levels)
        if entry in (0, len(days)) or level != levels[entry - 1]
    ]
    axis = alt.Axis(tickCount=4, title="epsilon", titleFontWeight="normal", format=".6~g", titleX=-34)
    scale = alt.Scale(domain=[0, max(*caps, *spent)], nice=False)
    base = _chart(corners).encode(x=_pixels(alt.X, "x"))
    layers = [
        base.mark_area(interpolate="step-after", color=BLUE, line={"color": "#2f5f8f"}).encode(
            y=alt.Y("spent:Q", scale=scale, axis=axis, stack=None)
        ),
        base.mark_line(interpolate="step-after", color=INK, strokeDash=[5, 4], strokeWidth=1.5).encode(
            y="cap:Q"
        ),
        *_axis_labels(days, inner, height + 13),
    ]
    return _draw(layers, inner, height, left=gutter, top=8, bottom=24)


def _spans(marked: Sequence[bool], step: float) -> list[tuple[float, float]]:
    """Where marks lie, in pixels: a tile for each window where they fit, else one for each run."""
    if step >= 7:
        return [(index * step + 1, (index + 1) * step - 1) for index, mark in enumerate(marked) if mark]
    spans: list[tuple[float, float]] = []
    for start in (index * step for index, mark in enumerate(marked) if mark):
        # Runs too close to tell apart are joined, which also bounds the drawing's size.
        first = spans.pop()[0] if spans and start - spans[-1][1] < 0.5 else start
        spans.append((first, max(start + step, first + 1.5)))
    return spans


def _axis_labels(names: Sequence[str], width: int, y: float) -> list[alt.Chart]:
    """As many of the evenly spaced names as fit, always with the first and the last."""
    names = names[:1] if len(set(names)) == 1 else names
    step = width / len(names)
    room = min(max(len(name) for name in names), 22) * LETTER + 8
    if room <= step:
        return [_labels([((at + 0.5) * step, y, name) for at, name in enumerate(names)], "center", step)]
    gaps = max(1, int(width / (1.6 * room)))
    between = sorted({round(gap * (len(names) - 1) / gaps) for gap in range(gaps)} - {0, len(names) - 1})
    firsts = {names[at]: at for at in reversed(between) if names[at] not in (names[0], names[-1])}
    inner = [((at + 0.5) * step, y, name) for name, at in firsts.items()]
    return [
        _labels([(0, y, names[0])], "left", room),
        _labels([label for label in inner if 1.5 * room <= label[0] <= width - 1.5 * room], "center", room),
        _labels([(width, y, names[-1])], "right", room),
    ]


def _labels(labels: Sequence[tuple[float, float, str]], align: Any, limit: float) -> alt.Chart:
    # vl-convert aborts the whole process on a character that XML forbids.
    rows = [{"x": round(x, 1), "y": y, "text": printable(text)} for x, y, text in labels]
    return (
        _chart(rows)
        .mark_text(align=align, baseline="middle", limit=limit, fontSize=12, color=INK)
        .encode(x=_pixels(alt.X, "x"), y=_pixels(alt.Y, "y"), text="text:N")
    )


def _chart(rows: Sequence[dict[str, Any]]) -> alt.Chart:
    return alt.Chart({"values": rows})


def _pixels(channel: type, field: str) -> Any:
    return channel(field=field, type="quantitative", scale=None, axis=None)


def _draw(layers: Sequence[alt.Chart], width: int, height: int, **padding: int) -> Markup:
    spec = alt.layer(*layers).to_dict(validate=False)
    spec.update(
        width=width,
        height=height,
        autosize="none",
        padding={"left": 0, "right": 0, "top": 0, "bottom": 0, **padding},
        background=None,
        config={
            "aria": False,
            "font": FONT,
            "view": {"stroke": None},
            "axis": {
                "domain": False,
                "ticks": False,
                "gridColor": GRID,
                "labelColor": MUTED,
                "labelFontSize": 12,
                "labelPadding": 6,
                "titleColor": MUTED,
                "titleFontSize": 12,
            },
        },
    )
    return Markup(vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]))
