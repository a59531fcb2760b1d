import random
from datetime import datetime

import pytest

from veridic.errors import InputError
from veridic.tables import open_table, sorting, text

LONG = "time,agent,value,label\n2,heat,5,b\n1,gate,on,a\n1,heat,4,a\n10,Gate,off,b\n"


def test_long_table(write, read):
    expected = {"heat": [4, 5, None], "gate": ["on", None, "off"], "label": ["a", "b", "b"]}
    assert read(write("log.csv", LONG), ["heat"], ["gate", "label"]) == expected
    table = open_table("log.csv")
    assert table.columns == ["time", "label", "heat", "gate"]
    assert (table.is_numeric("heat"), table.is_numeric("gate")) == (True, False)
    assert next(table.batches([], ["gate"])).place(2, "gate") == "log.csv, row 5, column value"
    renamed = write("own.csv", LONG.replace("time,agent,value", "when,who,what"))
    assert read(renamed, ["heat"], ["gate", "label"], time="when", agent="who", value="what") == expected


def test_long_table_with_episodes_and_several_readings(write, read):
    path = write("log.csv", "episode,t,sensor,x,y\nz,0,arm,1,2\na,0,arm,3,4\nz,1,leg,5,6\n")
    assert read(path, ["arm_x", "leg_y"], ["episode"]) == {
        "arm_x": [1, None, 3],
        "leg_y": [None, 6, None],
        "episode": ["z", "z", "a"],
    }


@pytest.mark.parametrize("cells", [200, 1 << 22])
def test_aligning_matches_a_dictionary(write, read, monkeypatch, cells):
    monkeypatch.setattr(sorting, "CELLS_IN_MEMORY", cells)
    monkeypatch.setattr(sorting, "_STRIDE", 4)
    monkeypatch.setattr(text, "BLOCK", 400)
    draw = random.Random(0)
    readings = {(time, agent): draw.random() for agent in "abc" for time in draw.sample(range(150), 90)}
    times = sorted({time for time, _ in readings})
    expected = {agent: [readings.get((time, agent)) for time in times] for agent in "abc"}
    lines = [f"{time},{agent},{value}\n" for (time, agent), value in readings.items()]
    assert read(write("long.csv", "time,agent,value\n" + "".join(lines)), ["a", "b", "c"]) == expected
    for agent in "abc":
        own = [line.replace(f",{agent},", ",") for line in lines if f",{agent}," in line]
        write(f"team/{agent}.csv", "time,celsius\n" + "".join(own))
    assert read("team", ["a", "b", "c"]) == expected


@pytest.mark.parametrize(
    "moment",
    [
        "2024-03-13T14:05:00Z",
        "2024-03-13 15:35:00+01:30",
        "2024/3/13 14:05",
        "13.03.2024 14:05:00,000",
        "13/03/24 14:05",
        "3/13/2024 2:05 PM",
        "13-Mar-2024 14:05",
        "Wed, March 13, 2024 14:05",
    ],
)
def test_files_align_across_date_spellings(write, read, moment):
    write("a.csv", "time,value\n2024-03-13 14:05:00,1\n2024-03-13 14:06:00,2\n")
    write("b.tsv", f"Time\tValue\n{moment}\t3\n")
    assert read(["a.csv", "b.tsv"], ["a", "b"]) == {"a": [1, 2], "b": [3, None]}


def test_split_date_and_time_and_nanoseconds(write, read):
    write("a.csv", "Date,Time,x\n2024-01-02,00:01,2\n2024-01-01,23:59,1\n")
    write("b.csv", "Date,Time,x\n2024-01-02,23:59,3\n")
    assert read("*.csv", ["a", "b"]) == {"a": [1, 2, None], "b": [None, None, 3]}
    table = {"time": [1_700_000_000_000_000_001, 1_700_000_000_000_000_000], "agent": ["a", "a"]}
    assert read(table | {"value": [2, 1]}, ["a"]) == {"a": [1, 2]}


@pytest.mark.parametrize("needed", [[], ["activity"], ["gate", "arm_x", "leg_x", "activity"]])
def test_agent_files_with_a_file_of_labels(write, read, needed):
    write("team/gate.csv", "time,value\n1,7\n")
    write("team/arm.csv", "time,x,y\n1,1,2\n")
    write("team/leg.csv", "time,x,y\n2,3,4\n")
    write("team/truth.csv", "time,activity\n1,run\n2,sit\n")
    assert read("team", ["gate", "arm_x", "leg_x"], ["activity"], needed=needed) == {
        "gate": [7, None],
        "arm_x": [1, None],
        "leg_x": [None, 3],
        "activity": ["run", "sit"],
    }


def test_one_file_per_episode(write, read):
    write("runs/run10.csv", "time,a,b\n0,5,6\n")
    write("runs/run2.csv", "B;A;time\n2;1;0\n4;3;1\n")
    write("runs/README.txt", "Notes")
    assert read("runs", ["a", "b"], ["episode"]) == {
        "a": [1, 3, 5],
        "b": [2, 4, 6],
        "episode": ["run2", "run2", "run10"],
    }
    assert read("runs/*0.csv", [], ["trial"], episode="trial") == {"trial": ["run10"]}
    write("runs/run3.csv", "time,a\n0,5\n")
    with pytest.raises(InputError, match=r"run3\.csv: unknown column 'B'"):
        read("runs", ["a", "b"])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,a,1,x\n1,a,2,x", r"row 3, column value: '2' is a second reading of a .*row 2"),
        ("1,a,1,x\n1,b,2,y", "row 3, column label: 'y' differs from 'x'"),
        ("2,a,1,x\n1,a,oops,x", "row 3, column value: 'oops' is not a number"),
        ("1,a,1,x\n,a,2,x", "row 3, column time: the time is missing"),
        ("1,a,1,x\n2,,2,x", "row 3, column agent: the agent is missing"),
        ("01/02/2024,a,1,x", "row 2, column time: '01/02/2024' may give the day or the month first"),
        ("2024-02-30,a,1,x", "row 2, column time: '2024-02-30' is not a date"),
        ("2024-02-03,a,1,x\n10:00,a,1,x", "row 3, column time: the time is a time of day"),
    ],
)
def test_bad_long_table(write, read, rows, message):
    with pytest.raises(InputError, match=f"^log.csv, {message}"):
        read(write("log.csv", "time,agent,value,label\n" + rows), ["a"], ["label"])


def test_where(write, read):
    path = write("log.csv", "day,who,x\n01/02/2024,East,1\n02/01/2024,east,2\n13/02/2024,7.0,3\n")
    assert read(path, ["x"], where={"day": ["2024-02-01", "Feb 13 2024"]}) == {"x": [1, 3]}
    assert read(path, ["x"], where={"who": ["EAST", "7"], "day": ["02/01/2024"]}) == {"x": [2]}
    assert next(open_table(path, where={"who": ["7"]}).batches(["x"], [])).place(0) == "log.csv, row 4"
    stamps = {"at": [datetime(2024, 1, 2, 10), datetime(2024, 1, 3, 10)], "x": [1, 2]}
    assert read(stamps, ["x"], where={"at": ["2024/01/03"]}) == {"x": [2]}
    assert read(write("long.csv", LONG), ["heat"], where={"label": ["b"]}) == {"heat": [5, None]}
    with pytest.raises(InputError, match="no row has who = 'west'; the column holds East"):
        read(path, ["x"], where={"who": ["east", "west"]})
    with pytest.raises(InputError, match="no row has who = 7 and x = 1"):
        read(path, ["x"], where={"who": ["7"], "x": ["1"]})
