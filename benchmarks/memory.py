"""The resident memory of one hunt with its children, sampled every second.

Exits 1 if it passes 400 MB, or if its last third holds a quarter more than its middle third.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from statistics import median

import psutil

MOST_MEGABYTES = 400
MOST_GROWTH = 1.25


def megabytes(process: psutil.Process) -> float:
    total = 0
    for member in (process, *process.children(recursive=True)):
        with suppress(psutil.Error):  # A child that has just crashed.
            total += member.memory_info().rss
    return total / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", default="turso@0.8.4")
    parser.add_argument("--seconds", default="1800")
    parser.add_argument(
        "--of", nargs=argparse.REMAINDER, metavar="ARG", help="another Python command instead"
    )
    options = parser.parse_args()
    samples = []
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["--target", options.target, "--seconds", options.seconds, "--out", folder]
        command = options.of or ["-m", "counterfarm.cli", "hunt", *arguments]
        hunt = subprocess.Popen([sys.executable, *command], stdout=None if options.of else subprocess.DEVNULL)
        while hunt.poll() is None:
            samples.append(megabytes(psutil.Process(hunt.pid)))
            time.sleep(1)
    third = len(samples) // 3
    thirds = [median(samples[start : start + third]) for start in (0, third, 2 * third)]
    shown = ", ".join(f"{it:.0f}" for it in thirds)
    print(f"peak {max(samples):.0f} MB; by thirds {shown} MB")
    sys.exit(max(samples) > MOST_MEGABYTES or thirds[2] > MOST_GROWTH * thirds[1])


if __name__ == "__main__":
    main()
