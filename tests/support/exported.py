"""Runs exported tests as their receivers would: beside the engine's package, and without Counterfarm."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path
from xml.etree import ElementTree

from counterfarm.adapters.registry.spec import parse_spec
from counterfarm.adapters.registry.systems import adapter_of
from counterfarm.reports.exports.formats import FORMATS, export_bundle
from counterfarm.toolbox import programs
from counterfarm.toolbox.packages import node_environment, python_environment

VITEST = "4.1.12"
# Pytest is borrowed from this environment, after the engine's own. The folder's .pth files are not read.
_PYTEST = f"""
import importlib.util, sys
sys.path.append({sysconfig.get_path("purelib")!r})
sys.modules["counterfarm"] = None
import pytest
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[1:]]))
"""


def installed(text):
    """The environment with the sync engine that a spec names."""
    spec = parse_spec(text)
    adapter = adapter_of(spec)
    return node_environment(adapter.package, spec.version, adapter.extras)


def write(bundle, format, folder):
    path = folder / FORMATS[format].file_name(bundle)
    path.write_bytes(export_bundle(bundle, format).encode())
    return path


def _colour(done):
    """Red is a test that ran and failed. One that cannot even be loaded is neither colour."""
    printed = done.stdout + done.stderr
    if done.returncode == 0 and "1 passed" in printed:
        return "green"
    failed = "1 failed" in printed and "no tests" not in printed and " error" not in printed.splitlines()[-1]
    return "red" if done.returncode == 1 and failed else f"exit {done.returncode}: {printed}"


def _pytest(path, package="", version="", *, options=(), **variables):
    python = python_environment(package, version).program if package else sys.executable
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | variables
    command = [python, "-IB", "-c", _PYTEST, path.name, *options]
    return subprocess.run(command, cwd=path.parent, env=environment, capture_output=True, text=True)


def run_pytest(path, *package, **variables):
    return _colour(_pytest(path, *package, **variables))


def pytest_output(path, **variables):
    return _pytest(path, **variables).stdout


def _results(report):
    """Each finding's result: "passed", "failure", "error", or "skipped" for pytest's expected failure."""
    results = {}
    for case in ElementTree.parse(report).iter("testcase"):
        [finding] = re.findall(r"([0-9a-f]{12})_[0-9a-f]{12}", case.get("classname") or case.get("name"))
        results[finding] = next((it.tag for it in case if not it.tag.startswith("system")), "passed")
    return results


def pytest_results(suite, *package, **variables):
    """Runs an exported suite from the folder above it."""
    _pytest(suite, *package, options=["--junitxml=report.xml"], **variables)
    return _results(suite.parent / "report.xml")


def vitest_results(project):
    """Runs the exported suite in a folder that has Vitest in its `node_modules`."""
    node = programs.node()
    command = [
        node.path,
        "node_modules/vitest/vitest.mjs",
        "run",
        "--reporter=junit",
        "--outputFile=report.xml",
    ]
    subprocess.run(command, cwd=project, env=os.environ | {"PATH": node.search_path}, capture_output=True)
    return _results(project / "report.xml")


def run_vitest(path, engine_folder):
    """`engine_folder` holds the `node_modules` of one version of the engine."""
    runner = node_environment("vitest", VITEST).folder / "node_modules" / "vitest"
    project = path.parent / f"project-{engine_folder.name}"
    (project / "node_modules").mkdir(parents=True)
    for package in (*(engine_folder / "node_modules").iterdir(), runner):
        if not package.name.startswith("."):
            Path(project, "node_modules", package.name).symlink_to(package)
    (project / path.name).write_bytes(path.read_bytes())
    node = programs.node()
    environment = os.environ | {"PATH": node.search_path, "NO_COLOR": "1"}
    command = [node.path, runner / "vitest.mjs", "run"]
    return _colour(subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True))
