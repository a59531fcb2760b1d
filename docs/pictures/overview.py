"""Draws overview.png, the README's picture: `python docs/pictures/overview.py`."""

import struct
import zlib
from pathlib import Path

import altair as alt

import veridic
from veridic.report import images
from veridic.report.figure import apart, themed

result = veridic.run("perimeter")
moments = sorted(agent.decided_at for agent in result.episodes[0].honest.values())
evidence = result.plot(chart="evidence", agents=["gate", "fence", "ground", "heat"])
evidence.spec.width, evidence.spec.height = 240, 105
evidence.title = alt.Title(
    "Evidence against each hypothesis",
    subtitle="Dashed: thresholds. Cross: ruled out, alone or with the team. Vertical line: decision.",
)
# A moment at which some have decided and some have not.
network = result.plot(chart="network", step=moments[1])
evidence.config = network.config = network.title = alt.Undefined
picture = themed(apart(alt.hconcat(evidence, network, spacing=10))).configure_legend(
    orient="bottom", labelFontSize=12, symbolOpacity=1
)
png = images.render(picture, ".png", pixels_per_inch=132)

# The renderer packs its pixels for speed. Packing them again makes the file much smaller.
place, chunks = 8, {}
while place < len(png):
    size, kind = struct.unpack_from(">I4s", png, place)
    chunks[kind] = chunks.get(kind, b"") + png[place + 8 : place + 8 + size]
    place += size + 12
chunks[b"IDAT"] = zlib.compress(zlib.decompress(chunks[b"IDAT"]), 9)
parts = (
    struct.pack(f">I4s{len(body)}sI", len(body), kind, body, zlib.crc32(kind + body))
    for kind, body in chunks.items()
)
Path(__file__).with_suffix(".png").write_bytes(png[:8] + b"".join(parts))
