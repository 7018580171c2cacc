"""Checks that the `public` release, exported as a suite, fails on the findings that `corpus check` reports.

Each suite runs in a new virtual environment or Node project, which holds only what its files say to install.
It runs twice: without marks, and with its expected failures marked.

    python benchmarks/exported_suites.py [FORMAT:TARGET ...] [--runner COMMAND]

A sqllogictest suite needs `--runner`: a command that runs one file on the target's version of the engine,
and exits 0 if it passes. For example: sqllogictest:sqlite@3.44.2.0 --runner "sqllogictest -verify".
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from uv import find_uv_bin

from counterfarm.toolbox import programs

# On each of these versions, some of the release's findings are fixed and some are not.
SUITES = (
    "pytest:sqlite@3.44.2.0",
    "pytest:turso@0.8.4",
    "pytest:duckdb@0.10.2",
    "vitest:tanstack-db@0.9.2",
    "vitest:powersync@0.38.1",
    "vitest:dexie@4.4.7",
    "vitest:zero@1.7.0",
)

Results = dict[str, bool]  # For each finding, whether its test failed.


def counterfarm(*arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "counterfarm.cli", "corpus", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)


def packages_for(suite: Path, installer: str) -> list[str]:
    """Return the packages that the suite's own files say to install."""
    texts = (path.read_text() for path in suite.rglob("*") if path.is_file())
    lines = {line for text in texts for line in re.findall(rf"{installer} install (.+)", text)}
    return sorted({package for line in lines for package in line.split()})


def junit_results(report: Path) -> Results:
    results: Results = {}
    for case in ElementTree.parse(report).iter("testcase"):
        [finding] = re.findall(r"([0-9a-f]{12})_[0-9a-f]{12}", case.attrib["classname"])
        if case.find("error") is not None or case.attrib["name"] == case.attrib["classname"]:
            sys.exit(f"The test of {finding} could not be loaded or set up.")
        results[finding] = results.get(finding, False) or case.find("failure") is not None
    return results


def pytest_in(project: Path, suite: Path) -> Callable[[], Results]:
    python, report = project / "venv/bin/python", project / "report.xml"
    subprocess.run([find_uv_bin(), "venv", "-q", "--python", sys.executable, project / "venv"], check=True)
    install = [find_uv_bin(), "pip", "install", "-q", "--python", python, *packages_for(suite, "pip")]
    subprocess.run(install, check=True)
    if subprocess.run([python, "-I", "-c", "import counterfarm"], capture_output=True).returncode == 0:
        sys.exit("The new environment can import Counterfarm.")

    def run() -> Results:
        command = [python, "-IB", "-m", "pytest", suite, f"--junitxml={report}"]
        subprocess.run(command, cwd=project, capture_output=True)
        return junit_results(report)

    return run


def vitest_in(project: Path, suite: Path) -> Callable[[], Results]:
    node, report = programs.node(), project / "report.xml"
    environment = os.environ | {"PATH": node.search_path}
    (project / "package.json").write_text('{"private": true}')
    install = [node.beside("npm"), "install", "--ignore-scripts", "--silent", *packages_for(suite, "npm")]
    subprocess.run(install, cwd=project, env=environment, check=True)

    def run() -> Results:
        command = [node.beside("npx"), "vitest", "run", "--reporter=junit", f"--outputFile={report}"]
        subprocess.run(command, cwd=project, env=environment, capture_output=True)
        return junit_results(report)

    return run


def sqllogictest_in(suite: Path, runner: str) -> Callable[[], Results]:
    def run() -> Results:
        results: Results = {}
        for file in suite.rglob("*.test"):
            fails = subprocess.run([*shlex.split(runner), file], capture_output=True).returncode != 0
            finding = file.name.partition("_")[0]
            as_expected = fails == (file.parent.name == "expected-failures")
            results[finding] = results.get(finding, False) or not as_expected
        return results

    return run


def failed(results: Results) -> set[str]:
    return {finding for finding, fails in results.items() if fails}


def compare(format: str, target: str, runner: str, project: Path) -> bool:
    """Print one row of the table, and return whether the suite agrees with the check."""
    checked = counterfarm("check", "public", "--target", target)["findings"]
    reported = {each["id"] for each in checked if each["result"] == "failed"}
    ran = {each["id"] for each in checked if each["result"] in ("failed", "passed")}
    suite = project / "suite"
    export = ("export", "public", "--format", format, "--target", target, "--out", suite)
    left_out = {each["finding"] for each in counterfarm(*export, "--no-expected-failures")["left_out"]} & ran
    if format == "sqllogictest":
        run = sqllogictest_in(suite, runner)
    else:
        run = {"pytest": pytest_in, "vitest": vitest_in}[format](project, suite)
    plain = run()
    marked = {each["finding"] for each in counterfarm(*export)["tests"] if each["expected_failure"]}
    still_failing = failed(run())
    wrong = (
        (plain.keys() ^ (ran - left_out))
        | (failed(plain) ^ (reported - left_out))
        | (still_failing ^ (reported - left_out - marked))
    )
    counts = (ran, reported, plain, failed(plain), left_out, left_out & reported, marked, still_failing)
    cells = [format, target, *(str(len(each)) for each in counts), " ".join(sorted(wrong)) or "none"]
    print("|", " | ".join(cells), "|", flush=True)
    return not wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", nargs="*", default=SUITES, metavar="FORMAT:TARGET")
    parser.add_argument("--runner", default="", metavar="COMMAND")
    arguments = parser.parse_args()
    if not arguments.runner and any(name.startswith("sqllogictest:") for name in arguments.suites):
        parser.error("a sqllogictest suite needs --runner")
    headings = ["Format", "Target", "Check ran", "Check failed", "Tests", "Tests failed", "Left out"]
    headings += ["Left out and failing", "Marked", "Failed with marks", "Disagreements"]
    print("|", " | ".join(headings), "|\n|" + " --- |" * len(headings))
    agreed = []
    for name in arguments.suites:
        format, _, target = name.partition(":")
        with tempfile.TemporaryDirectory() as folder:
            agreed.append(compare(format, target, arguments.runner, Path(folder)))
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
