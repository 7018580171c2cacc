"""Libraries and shells for tests, made from the system's SQLite."""

import ctypes.util
import subprocess
from pathlib import Path

SOURCE = Path(__file__).with_name("young_engine.c")
_ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n;"
# The same faults as the faulty library has. `$$` is the shell itself, since it takes the script's place.
FAULTS = f"s/max(/min(/g; s/.*crash_here.*/.shell kill -ABRT $$/; s/.*hang_here.*/{_ENDLESS}/"


def compile_command(source, output, *defined):
    sqlite = f'SQLITE="{ctypes.util.find_library("sqlite3")}"'
    return [
        "cc",
        "-shared",
        "-fPIC",
        *(f"-D{it}" for it in (sqlite, *defined)),
        str(source),
        "-o",
        str(output),
    ]


def library(folder, *defined):
    folder.mkdir(exist_ok=True)
    subprocess.run(compile_command(SOURCE, folder / "libyoung.so", *defined), check=True)
    return f"sqlite-lib:{folder}/libyoung.so"


def shell(folder, edits="", *, redirection=""):
    """The system's shell, whose input goes through a script of sed first."""
    folder.mkdir(exist_ok=True)
    program = folder / "young"
    program.write_text(f'#!/usr/bin/env bash\nexec sqlite3 "$@" < <(sed -u "{edits}") {redirection}\n')
    program.chmod(0o755)
    return f"sqlite-shell:{program}"
