"""`plot()`: its files, its options, and that the charts carry the result's own numbers."""

import io
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import veridic
from veridic import InputError, report
from veridic.report import charts, figure


@pytest.fixture(scope="module")
def run():
    return veridic.run("perimeter")


@pytest.fixture(scope="module")
def comparison():
    return veridic.compare("perimeter", ["ledger", "adht", "vote"], ["none", "fixed"], trials=30, workers=1)


def rows_of(chart):
    (text,) = figure.specification(chart)["datasets"].values()
    return pl.read_csv(io.StringIO(text), infer_schema_length=None)


def test_it_saves_png_svg_and_pdf(run, tmp_path):
    for name in ("a.png", "a.SVG", "a.pdf"):
        run.plot(tmp_path / name, chart="evidence")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert pdf.startswith(b"%PDF") and b"/FontFile" in pdf and b"/Subtype /Image" not in pdf
    words = set(ElementTree.parse(tmp_path / "a.SVG").getroot().itertext())
    gate = run.episodes[0].agents["gate"]
    assert {f"gate: intruder at step {gate.decided_at}", "intruder (true)", "2 agents"} <= words
    assert any(text.startswith("heat: liar (fixed:quiet)") for text in words)


def test_a_notebook_gets_a_chart_that_meets_the_schema(run, comparison):
    for result in (run, comparison, veridic.check("perimeter")):
        # Altair validates a chart before it shows it.
        assert "vega-lite" in result.plot()._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": "a.jpg"}, "must end in one of .html, .png, .svg, .pdf"),
        ({"path": "nowhere/a.svg"}, "does not exist"),
        ({"chart": "evidnce"}, "did you mean 'evidence'"),
        ({"agents": ["gait"]}, "did you mean 'gate'"),
        ({"agents": []}, "name from 1 to 48"),
        ({"episode": 2}, "unknown episode"),
        ({"step": 0}, "step: must be a whole number from 1"),
        ({"stepp": 3}, "did you mean 'step'"),
    ],
)
def test_bad_options_are_named_and_write_nothing(run, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        run.plot(**options)
    assert not list(tmp_path.iterdir())


def test_the_error_curves_are_the_comparisons_own(comparison):
    rows = rows_of(comparison.plot(chart="error"))
    assert set(rows["name"]) == {"ledger", "adht"}
    for entry in (one for one in comparison.results if not one.skipped):
        own = rows.filter(name=entry.rule, panel=int(entry.liars == "fixed"))
        expected = np.c_[entry.curve.steps, entry.curve.error, entry.curve.error_ci][-len(own) :]
        assert len(own) > 20
        assert own.select("step", "value", "low", "high").to_numpy() == pytest.approx(expected, rel=1e-4)


def test_the_grid_has_every_rule_and_attack(comparison):
    cells = {
        (row, column): text
        for row, column, text in rows_of(comparison.plot(chart="grid"))["row", "column", "text"].rows()
    }
    assert len(cells) == 6
    assert cells["vote", "fixed"] == "does not apply"
    assert cells["ledger", "no liars"].startswith(f"{comparison.results[0].steps_mean:,.0f} steps")


def test_a_comparison_in_which_nothing_ran_still_has_its_grid():
    skipped = veridic.compare("perimeter", ["vote"], ["none"], trials=2, workers=1)
    assert [one.name for one in report.figures(skipped)] == ["grid"]


def test_confusion_is_by_truth_and_pools_the_rarest():
    counts = {
        (f"h{size}", guess): size * weight
        for size in range(1, 31)
        for guess, weight in ((f"h{size}", 3), ("h30", 1))
    }
    rows = rows_of(charts.confusion(counts, "guess"))
    assert rows["row"].n_unique() == charts.MOST_CLASSES + 1
    assert rows.filter(row="h20", column="h30")["shade"].item() == 0.25
    assert rows.filter(row=charts.REST, column=charts.REST)["detail"].item() == "63 of 84"


def test_labels_are_short_printable_and_distinct():
    names = ["a" * 50 + middle + "z" * 50 for middle in "123"] + ["bell\a", "bell ", "toString", "rest"]
    made = figure.labels(names, ["rest"])
    assert len({*made.values(), "rest", "toString"}) == len(names) + 2
    assert all(len(label) < 50 and label.isprintable() for label in made.values())


def test_colours_stay_apart_without_red_or_green_cones():
    """Distances in CIELAB, after projecting linear RGB onto what a dichromat sees."""

    def least_distance(palette, projection):
        coded = np.array([list(bytes.fromhex(colour[1:])) for colour in palette]) / 255
        linear = np.where(coded > 0.04045, ((coded + 0.055) / 1.055) ** 2.4, coded / 12.92)
        to_xyz = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
        x, y, z = np.cbrt((to_xyz @ np.clip(projection @ linear.T, 0, 1)) / to_xyz.sum(axis=1, keepdims=True))
        lab = np.c_[116 * y, 500 * (x - y), 200 * (y - z)]
        return np.linalg.norm(lab[:, None] - lab, axis=-1)[np.triu_indices(len(lab), 1)].min()

    protan = np.array([[0.1124, 0.8876, 0], [0.1124, 0.8876, 0], [0.004, -0.004, 1]])
    deutan = np.array([[0.2928, 0.7072, 0], [0.2928, 0.7072, 0], [-0.0223, 0.0223, 1]])
    assert min(least_distance(figure.PALETTE, sight) for sight in (protan, deutan)) > 15
    assert least_distance(["#D62728", "#2CA02C"], deutan) < 15


def test_the_report_option_goes_by_the_ending_and_spares_other_files(cli, tmp_path):
    (tmp_path / "log.csv").write_text("kept")
    refused = cli("run", "perimeter", "--report", tmp_path / "log.csv")
    assert (refused.status, refused.out, (tmp_path / "log.csv").read_text()) == (2, "", "kept")
    assert cli("check", "perimeter", "--report", tmp_path / "out.svg").status == 0
    assert (tmp_path / "out.svg").read_text().startswith("<svg")
