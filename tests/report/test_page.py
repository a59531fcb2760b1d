"""The pages, in a real browser."""

import numpy as np
import polars as pl
import pytest

import veridic
from veridic.studies import Reproductions

# Names that would mean something to HTML, Jinja, CSV, Vega's expressions or JavaScript's objects.
AGENTS = [
    "</script><b>x",
    "<img src=x onerror=alert(1)>",
    "constructor",
    "a\"b'c\\",
    "=1+1",
    "datum.value",
    "{{ 7*7 }},é",
]
HYPOTHESES = ["</script><b>", "__proto__", "<!--<script>"]
MARKUP_IN_TOOLTIPS = """() => {
    let found = 0;
    for (const mark of document.querySelectorAll(".role-mark path")) {
        mark.dispatchEvent(new PointerEvent("pointermove", {bubbles: true}));
        found += document.querySelectorAll("#vg-tooltip-element :is(b, i, img)").length;
    }
    return document.querySelector("#vg-tooltip-element") ? found : "no tooltip opened";
}"""


def team(agents=AGENTS, hypotheses=HYPOTHESES, **more):
    sensor = {
        "sensor": "gaussian",
        "mean": {name: float(place) for place, name in enumerate(hypotheses)},
        "std": 1.0,
    }
    return {"hypotheses": hypotheses, "faults": 1, "agents": dict.fromkeys(agents, sensor), **more}


def log(episodes=30, steps=10):
    truth = np.arange(episodes).repeat(steps) % len(HYPOTHESES)
    noise = np.random.default_rng(0).normal(size=(len(AGENTS), len(truth)))
    labels = {
        "label": np.array(HYPOTHESES)[truth],
        "episode": [f"<i>{row // steps}" for row in range(len(truth))],
    }
    return pl.DataFrame({**dict(zip(AGENTS, truth + noise, strict=True)), **labels})


def names_of(page):
    return page.locator("figure").evaluate_all("figures => figures.map(figure => figure.id)")


def marks(page, attribute):
    """An attribute of each agent's mark on the map."""
    agents = page.locator("#network .mark-symbol.role-mark path[aria-label*='state']")
    return agents.evaluate_all("(marks, name) => marks.map(mark => mark.getAttribute(name))", attribute)


def slide(page, frame, words):
    page.locator("#network input[type=range]").fill(str(frame))
    page.locator("#network svg").get_by_text(words, exact=True).wait_for()


@pytest.mark.parametrize(
    ("command", "charts"),
    [
        ("run perimeter", "evidence team network"),
        ("compare perimeter --rules ledger,adht,vote --liars fixed --trials 20 --workers 1 --set network.loss=0,0.5",
         "error grid sweep steps bits decided"),
        ("check perimeter", "sources forecast network"),
        ("check perimeter --rule adht", "sources network"),
        ("plan search -o planned.toml --effort 0.02", "routes forecast"),
        ("reproduce two-observers --trials 100", "value convergence channel messages"),
    ],
)  # fmt: skip
def test_a_command_writes_a_page_that_opens_with_its_answer(
    cli, visit, tmp_path, monkeypatch, command, charts
):
    monkeypatch.chdir(tmp_path)
    outcome = cli(*command.split(), "--report", tmp_path / "out.html")
    page = visit(tmp_path / "out.html")
    assert " ".join(outcome.out.split()).startswith(page.locator("body > :first-child").inner_text())
    assert names_of(page) == charts.split()
    assert page.locator("#details td").count() > 0


def test_the_slider_moves_the_agents_along_their_routes(visit, tmp_path):
    result = veridic.run("search", steps=60)
    result.report(tmp_path / "out.html")
    page, topology = visit(tmp_path / "out.html"), result.scenario.setting.topology
    for step in (1, 8, 60):
        slide(page, step - 1, f"step {step}")
        pixels = np.array(
            [text.removeprefix("translate(")[:-1].split(",") for text in marks(page, "transform")], float
        )
        cells = topology.cells(np.array([step]))[0]
        assert pixels == pytest.approx((topology.grid.positions(cells) + 0.5) * 380 / topology.grid.width)


def test_the_slider_shows_who_has_decided_and_can_play(visit, tmp_path):
    result = veridic.run("perimeter")
    result.report(tmp_path / "out.html")
    page, moments = (
        visit(tmp_path / "out.html"),
        [one.decided_at for one in result.episodes[0].honest.values()],
    )
    assert page.locator("h1 + p").inner_text().startswith("Guarantee (ledger): proven.")
    for step in (min(moments) - 1, min(moments), max(moments)):
        slide(page, step - 1, f"step {step}")
        assert marks(page, "fill").count("white") == sum(moment > step for moment in moments)
    slide(page, max(moments) - 3, f"step {max(moments) - 2}")
    page.get_by_role("button", name="Play").click()
    page.locator("#network svg").get_by_text(f"step {max(moments)}", exact=True).wait_for()


@pytest.mark.parametrize(
    "make",
    [
        lambda: veridic.run(team(simulation={"truth": HYPOTHESES[0]}), liars={AGENTS[3]: "fixed"}),
        lambda: veridic.run(team(), log(), liars={AGENTS[0]: "fixed"}),
        lambda: veridic.run(team(), log().drop("episode"), follow=True),
        lambda: veridic.check(team()),
        lambda: veridic.fit(
            log(60), episode="episode", agents={name: [name] for name in AGENTS[:3]}, models=["gaussian"]
        ),
    ],
    ids=["run", "episodes", "follow", "check", "fit"],
)
def test_names_stay_text(visit, tmp_path, make):
    make().report(tmp_path / "out.html")
    page = visit(tmp_path / "out.html")
    drawn = "\n".join(page.locator("svg text").all_text_contents())
    assert all(name in drawn for name in (AGENTS[0], AGENTS[2], *HYPOTHESES))
    assert AGENTS[0] in page.locator("#details").inner_text()
    # Tooltips are HTML, so each mark's is opened in turn.
    assert page.evaluate(MARKUP_IN_TOOLTIPS) == 0
    assert page.locator("b, i, img").count() == 0
    assert page.locator("script").count() == 2


def test_a_crowd_on_the_move_with_long_names_fits(visit, tmp_path):
    agents = [f"{'é' * 8000}{number}" for number in range(400)]
    scenario = team(
        agents,
        [f"h{number}" for number in range(9)],
        network={"kind": "waypoint", "range": 0.2, "speed": 0.05},
    )
    veridic.run(scenario, rule="adht", steps=120).report(tmp_path / "out.html")
    page = visit(tmp_path / "out.html")
    assert len(marks(page, "fill")) == 300
    assert "300 of the 400 agents" in page.locator("#network figcaption").inner_text()


def test_a_swept_name_stays_text(visit, tmp_path):
    key = f"agents.{AGENTS[3]}.std"
    veridic.compare(team(), trials=4, workers=1, set={key: [1.0, 2.0]}).report(tmp_path / "out.html")
    assert key in visit(tmp_path / "out.html").locator("#sweep svg text").all_text_contents()


def test_several_studies_share_a_page(visit, tmp_path):
    study = veridic.reproduce("uav", trials=2, examples=["uav"])
    Reproductions(studies={"uav": study}).report(tmp_path / "out.html")
    page = visit(tmp_path / "out.html")
    assert names_of(page) == ["uav/claims", "uav/steps", "uav/belief", "uav/shared"]
    verdicts = page.locator("figure").first.locator(".mark-text.role-mark text").all_text_contents()
    assert verdicts == [claim.verdict for claim in study.claims]
