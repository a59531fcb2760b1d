"""Charts as PNG, SVG and PDF, drawn without a browser."""

from typing import Any

import altair as alt
import vl_convert

from veridic.report.figure import specification

FORMATS = (".png", ".svg", ".pdf")
# Charts are laid out at 72 points to the inch.
PIXELS_PER_INCH = 216


def render(chart: alt.TopLevelMixin, suffix: str, pixels_per_inch: float = PIXELS_PER_INCH) -> bytes:
    options: dict[str, Any] = {"vl_version": alt.vegalite.VEGALITE_VERSION.rpartition(".")[0]}
    svg = vl_convert.vegalite_to_svg(specification(chart), **options)
    if suffix == ".png":
        return vl_convert.svg_to_png(svg, ppi=pixels_per_inch)
    return vl_convert.svg_to_pdf(svg) if suffix == ".pdf" else svg.encode()
