import math

import pytest

from veridic.tables import open_table


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a file in the working folder, so that messages hold short names."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def read():
    """Read whole columns as plain lists, with None where a reading is missing."""

    def read(source, numbers=(), texts=(), rows=65536, **options):
        options.setdefault("needed", [*numbers, *texts])
        columns = {name: [] for name in (*numbers, *texts)}
        for batch in open_table(source, **options).batches(numbers, texts, rows):
            assert 0 < len(batch) <= rows
            for name, values in batch.numbers.items():
                columns[name] += [None if math.isnan(value) else value for value in values.tolist()]
            for name, text in batch.texts.items():
                columns[name] += [None if code < 0 else text.labels[code] for code in text.codes]
        return columns

    return read
