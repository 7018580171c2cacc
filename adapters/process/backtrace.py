"""Picks the frames of a backtrace out of what a dying child printed."""

import re
from pathlib import Path

from .crash_message import without_varying_parts

# With these variables, Rust prints a backtrace for a panic, and Python for a fatal signal.
VARIABLES = {"RUST_BACKTRACE": "1", "RUST_LIB_BACKTRACE": "0", "PYTHONFAULTHANDLER": "1"}
MOST_LINES = 80

# A frame as Python, Rust, Node, the JVM and the sanitizers print it. Other output could hold private data.
_FRAME = re.compile(r'^[ \t]+(?:File ".+", line \d+|\d+: |#\d+ |at ).*', re.MULTILINE)
_PYTHON_FOLDERS = re.compile(r'(?<=File ")[^"]*/')
_OWN_DRIVERS = str(Path(__file__).parent.parent / "hosts")


def backtrace_in(output: str) -> list[str]:
    """Return the frames, without addresses, folders and the frames of Counterfarm's own drivers."""
    frames = [frame for frame in _FRAME.findall(output) if _OWN_DRIVERS not in frame]
    lines = [without_varying_parts(_PYTHON_FOLDERS.sub("", frame)) for frame in frames[:MOST_LINES]]
    return [f"  {line}" if line.startswith("at ") else line for line in lines]
