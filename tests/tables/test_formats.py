import csv
import gzip
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from veridic.errors import InputError
from veridic.tables import match_symbol, open_table, read_rows, text

CLEAN = "gate,heat,east\nquiet,20.5,1\nmotion,-1.25,2\n,,\nquiet,,3\n"
EXPECTED = {
    "gate": ["quiet", "motion", None, "quiet"],
    "heat": [20.5, -1.25, None, None],
    "east": [1, 2, None, 3],
}
BODY = CLEAN.partition("\n")[2]
SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("20.5", '"20,5"').replace("-1.25", '"-1,25"'),
    "aligned by spaces": "gate    heat  east\nquiet   20.5  1\nmotion -1.25  2\nNA NA NA\nquiet NaN 3\n",
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "padding": CLEAN.replace(",", " , "),
    "capitals": "GATE,Heat,East\n" + BODY,
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n"),
    "titles": "Site log\nExported,2024-01-05\n\n" + CLEAN,
    "padded titles": "Site log,,\n,,\n" + CLEAN,
    "header in a comment": "# Site log\n# " + CLEAN,
    "comments": "# Site log\n" + CLEAN + "# end, at last, now\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "quotes": CLEAN.replace("quiet", '"quiet"').replace("gate", '"gate"'),
    "repeated header": CLEAN.replace("motion", "gate,heat,east\nmotion"),
    "missing words": CLEAN.replace("\n,,\n", "\n#N/A,null,n/a\n"),
    "units": "gate,heat,east\n-,°C,[m]\n" + BODY,
}


@pytest.mark.parametrize("needed", [[], list(EXPECTED)])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_result(write, read, spelling, needed):
    assert read(write("log.csv", SPELLINGS[spelling]), ["heat", "east"], ["gate"], needed=needed) == EXPECTED


def test_every_format_gives_the_clean_result(write, read, monkeypatch):
    frame = pl.DataFrame(EXPECTED)
    frame.write_parquet("log.parquet")
    frame.write_ndjson("log.jsonl")
    frame.write_excel("log.xlsx")
    packed = gzip.compress(CLEAN.encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    files = ["log.parquet", "log.jsonl", Path("log.xlsx"), write("log[1].gz", packed), "-", "-"]
    for source in [*files, frame, EXPECTED, pd.DataFrame(EXPECTED), pd.DataFrame(EXPECTED).convert_dtypes()]:
        assert read(source, ["heat", "east"], ["gate"], rows=3) == EXPECTED


def test_array_columns_are_the_needed_ones(read):
    assert read(np.array([[1, 2], [np.nan, 4]]), ["a"], ["b"]) == {"a": [1, None], "b": ["2", "4"]}
    with pytest.raises(InputError, match=r"shape \(2, 3\).*2 columns"):
        read(np.ones((2, 3)), ["a", "b"])


def test_json_lines_may_skip_keys_and_hold_nan(write, read):
    path = write("log.jsonl", '{"a": 1}\n\n{"a": NaN, "b": true}\n{"b": "x"}\n')
    assert read(path, ["a"], ["b"]) == {"a": [1, None, None], "b": [None, "true", "x"]}


def test_workbook_keeps_digits_and_row_numbers(write):
    with xlsxwriter.Workbook("log.xlsx") as book:
        book.add_worksheet("notes").write(0, 0, "Read me")
        sheet = book.add_worksheet("log")
        sheet.write(1, 1, "Site log")
        for row, cells in enumerate([("a", "b"), (4.78e-12, 1), (1 / 3, 2)], start=3):
            sheet.write_row(row, 1, cells)
    (batch,) = open_table("log.xlsx", needed=["a"]).batches(["a"], [])
    assert batch.numbers["a"] == pytest.approx([4.78e-12, 1 / 3], rel=1e-14, abs=0)
    assert batch.place(1, "a") == "log.xlsx, sheet log, row 6, column a"


@pytest.mark.parametrize("block", [7, 1 << 20])
def test_places_are_the_lines_of_the_file(write, monkeypatch, block):
    monkeypatch.setattr(text, "BLOCK", block)
    path = write("log.csv", 'Title\n\nNote,Gate\nx,1\n\n"two\nlines, ""quoted""",2\n# remark\n5" pipe,3\n')
    batches = list(open_table(path, needed=["gate"]).batches(["gate"], ["note"], rows=1))
    assert [batch.place(0, "gate") for batch in batches] == [
        f"log.csv, row {n}, column Gate" for n in (4, 6, 9)
    ]
    assert [batch.texts["note"].labels[0] for batch in batches] == ["x", 'two\nlines, "quoted"', '5" pipe']


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("inf|-inf|1E3|+2|−3", [np.inf, -np.inf, 1000, 2, -3]),
        ("1,234|0,5", [1.234, 0.5]),
        ("1.234|7", [1.234, 7]),
        ("1.234,5|1 234,5|1.234.567", [1234.5, 1234.5, 1234567]),
        ("1,234.5|1,234,567", [1234.5, 1234567]),
        ("TRUE|false", [1, 0]),
    ],
)
def test_numbers(write, read, cells, values):
    path = write("log.csv", "a;b\n" + "".join(f"{cell};x\n" for cell in cells.split("|")))
    assert read(path, ["a"]) == {"a": values}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the table is empty"),
        ("heat,b\n", "the table is empty"),
        ("haet,b\n1,2\n", "unknown column 'heat'; did you mean 'haet'"),
        ("heat,heat\n1,2\n", "2 columns are named 'heat'"),
        ("heat,b\n1,2\n\nwarm,2\n", "row 4, column heat: 'warm' is not a number"),
        ('heat,b\n"1,234",2\n', "row 2, column heat: '1,234' may mean 1234 or 1.234"),
        ("heat;b\n0,5;2\n1.234;2\n", "row 3, column heat: '1.234' may mean 1234 or 1,234"),
        ("heat,b\n1,2\n1,5,2\n3,4\n", "row 3: the row has 3 cells"),
        ("heat,b\n1,2\n1,2\n3", "row 4: the row has 1 cell "),
        ('heat,b\n1,2\n1,"open\n2,3\n', "row 3: a quote is never closed"),
        ("heat\n1\n\n2\n", "row 3: a blank line in a one-column table is ambiguous"),
        ("time,heat\n1,2\n2,3\nTotal,5\n", "row 4: .* totals"),
        ('{"heat": 1}\n{"heat": \n', "row 2: not a JSON object"),
        ("heat,b\n1,é\n".encode("latin-1"), "not UTF-8"),
        (gzip.compress(b"heat,b\n1,2\n", mtime=0)[:-6], "damaged or cut short"),
        (b"PAR1 and no more", "not a readable Parquet file"),
        (b"PK\x03\x04 and no more", "not a readable workbook"),
    ],
)
def test_bad_input_names_file_place_and_cause(write, read, content, message):
    with pytest.raises(InputError, match=f"^log.csv.*{message}"):
        read(write("log.csv", content), ["heat"])


def test_one_column_keeps_spaces_and_decimal_commas(write, read):
    assert read(write("a.csv", "gate\nvery high\nlow\n\n"), [], ["gate"]) == {"gate": ["very high", "low"]}
    assert read(write("b.csv", "heat\n1,5\n2,5\n"), ["heat"], needed=[]) == {"heat": [1.5, 2.5]}


def test_symbols_that_look_missing(write):
    table = open_table(write("log.csv", "a,b\nNA,1\nnull,2\nnone,3\n"))
    assert next(table.batches([], ["a"])).texts["a"].labels == ["null", "none"]
    assert next(table.batches([], ["a"], keep=["NA"])).texts["a"].codes.tolist() == [0, 1, 2]


def test_find_and_is_numeric(write):
    table = open_table(write("log.csv", "Ab;AB; Heat ;state\n1;x;1,5;on\n2;y;oops;off\n3;z;2;1\n"))
    assert [table.find(name) for name in ("AB", "ab", "heat", "x")] == ["AB", None, "Heat", None]
    assert [table.is_numeric(name) for name in table.columns] == [True, False, True, False]


@pytest.mark.parametrize(
    ("label", "symbols", "index"),
    [
        ("a", ["A", "a"], 1),
        ("TRUE", ["false", "true"], 1),
        ("1,0", ["0", "1"], 1),
        ("1.0", ["1", "01"], None),
        ("ab", ["AB", "Ab"], None),
        ("1,000", ["1", "1000"], None),
        ("9007199254740993", ["9007199254740992"], None),
        ("x", ["a"], None),
    ],
)
def test_match_symbol(label, symbols, index):
    assert match_symbol(label, symbols) == index


@pytest.mark.parametrize(
    "content",
    [
        "20 a b\n40 b c\n",
        "# contacts\nt,i,j\n20,a,b\n40,b,c\n",
        "J;I;T\nb;a;20,0\nc;b;40,0\n",
        "time\tfrom\tto\tkind\n20\ta\tb\tx\n\n40\tb\tc\ty\n",
    ],
)
def test_contacts_with_or_without_header(write, content):
    batch = read_rows(write("contacts.dat", content), numbers=["t"], texts=["i", "j"], known="abc")
    assert batch.numbers["t"].tolist() == [20, 40]
    assert [batch.texts[end].labels for end in "ij"] == [["a", "b"], ["b", "c"]]


def test_edge_list_tells_header_from_data(write):
    for header, known in (("", "abc"), ("one other\n", "abc"), ("source target\n", "")):
        assert len(read_rows(write("edges", header + "a b\nb c\n"), texts=["i", "j"], known=known)) == 2
    assert len(read_rows(write("edges", "i j\nj k\n"), texts=["i", "j"], known="ijk")) == 2
    with pytest.raises(InputError, match="edges, row 3: expected i j"):
        read_rows(write("edges", "a b\nb c\nc\n"), texts=["i", "j"], known="abc")
    with pytest.raises(InputError, match="row 1, column t: 'soon' is not a number"):
        read_rows(write("contacts", "soon a b\n2 b c\n"), ["t"], ["i", "j"], known="abc")


def test_recordings_match_the_csv_module(read):
    data = Path(__file__).parents[3] / "shared" / "data"
    if not data.exists():
        pytest.skip("the public recordings are not beside the checkout")
    path = data / "activities" / "test.csv.gz"
    with gzip.open(path, "rt") as file:
        rows = list(csv.DictReader(file))
    names = list(rows[0])[4:]
    assert read(path, names) == {name: [float(row[name]) for row in rows] for name in names}
    path = data / "occupancy" / "Occupancy_Estimation.csv"
    lines = [line for line in path.read_text().splitlines() if line[:10] in ("2017/12/22", "2017/12/23")]
    chosen = read(path, ["S1_Temp"], where={"date": ["2017-12-22", "23.12.2017"]})
    assert chosen == {"S1_Temp": [float(line.split(",")[2]) for line in lines]}
    assert len(read_rows(data / "contacts" / "tij_InVS.dat", ["t"], ["i", "j"])) == 9827


def test_importing_does_not_load_polars():
    code = "import sys, veridic.tables, veridic.tables.writing; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_edge_list_takes_its_direction_from_the_header(write):
    rows = read_rows(write("edges.csv", "weight,Target,Source\n1,a,b\n"), (), ("i", "j"), ["a", "b"])
    assert (rows.texts["i"].labels, rows.texts["j"].labels) == (["b"], ["a"])
