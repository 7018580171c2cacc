"""Replays each script of cases/sql.json through the command line, on its bad version and on its good one.

Exits 1 unless every bad version is `witnessed` and every good one `no_witness`. With --minimize, each
script is also shrunk, and its bundle must replay in the same way.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

CASES = Path(__file__).parent / "cases" / "sql.json"


def counterfarm(*arguments: str | Path) -> dict[str, Any]:
    command = [sys.executable, "-m", "counterfarm.cli", *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return json.loads(done.stdout) if done.stdout else {"verdict": done.stderr.strip(), "findings": []}


def verdicts(file: Path, case: dict[str, Any]) -> list[str]:
    versions = filter(None, (case["bad"], case["good"]))
    return [counterfarm("replay", file, "--target", version)["verdict"] for version in versions]


def holds(case: dict[str, Any], folder: Path, *, minimize: bool) -> bool:
    script = folder / f"{case['name']}.sql"
    script.write_text("".join(f"{statement};\n" for statement in case["sql"]))
    wanted = ["witnessed", "no_witness"] if case["good"] else ["witnessed"]
    seen = verdicts(script, case)
    if minimize:
        findings = counterfarm("minimize", script, "--target", case["bad"], "--out", folder)["findings"]
        seen += verdicts(Path(findings[0]["bundle"]), case) if findings else ["not shrunk"]
        wanted *= 2
    print(f"{'ok  ' if seen == wanted else 'FAIL'}  {case['name']:46}  {', '.join(seen)}", flush=True)
    return seen == wanted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minimize", action="store_true")
    parser.add_argument("--only", default="", metavar="TEXT", help="cases whose name holds this")
    options = parser.parse_args()
    cases = [case for case in json.loads(CASES.read_text()) if options.only in case["name"]]
    with tempfile.TemporaryDirectory() as folder:
        held = sum(holds(case, Path(folder), minimize=options.minimize) for case in cases)
    print(f"{held} of {len(cases)} cases hold.")
    sys.exit(held != len(cases))


if __name__ == "__main__":
    main()
