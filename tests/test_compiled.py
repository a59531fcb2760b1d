import os
import subprocess
import sys

PROGRAM = """
from boxes import {name}
from outer import twice
from veridic.compiled import on_first_compile

on_first_compile(lambda: print("compiling"))
print(twice({name}(1)))
"""
BOXES = "from typing import NamedTuple\nclass {name}(NamedTuple):\n    number: int\n"
INNER = "from veridic.compiled import kernel\n@kernel\ndef inner(box):\n    return box.number + {}\n"
OUTER = "from inner import inner, kernel\n@kernel\ndef twice(box):\n    return 2 * inner(box)\n"


def test_the_cache_is_used_and_survives_edits_and_vanished_classes(tmp_path):
    def run(name):
        (tmp_path / "boxes.py").write_text(BOXES.format(name=name))
        command = [sys.executable, "-B", "-c", PROGRAM.format(name=name)]
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        ).stdout.split()

    (tmp_path / "outer.py").write_text(OUTER)
    (tmp_path / "inner.py").write_text(INNER.format(1))
    assert run("Box") == ["compiling", "4"]
    assert run("Box") == ["4"]
    assert run("Crate") == ["compiling", "4"]
    (tmp_path / "inner.py").write_text(INNER.format(2))
    assert run("Box") == ["compiling", "6"]
