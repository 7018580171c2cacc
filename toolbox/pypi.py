"""Asks and installs from the Python package index that the user's pip and uv are set up for."""

import re
import sys
import tempfile
import tomllib
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import unquote

from packaging.tags import parse_tag
from packaging.utils import canonicalize_name, parse_wheel_filename
from uv import find_uv_bin

from . import programs
from .processes import ProgramError, run

OWN_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
# This one needs no download. 3.11 is the last that the oldest supported engines have wheels for.
PYTHONS = tuple(dict.fromkeys((OWN_PYTHON, "3.11", "3.12", "3.13", "3.14", "3.10")))


def _uv(*arguments: str | Path, failure: str) -> str:
    # From the root folder, so that no project's own uv settings apply.
    return run([find_uv_bin(), "--quiet", "--no-cache", *arguments], failure=failure, cwd="/")


def versions(package: str) -> list[str]:
    """uv cannot list versions, so pip does."""
    command = [sys.executable, "-m", "pip", "index", "versions", package, "--ignore-requires-python"]
    command += ["--disable-pip-version-check", "--retries=2"]
    printed = run(command, failure=f"could not list the versions of {package}", cwd="/")
    listed = re.search(r"^Available versions: (.*)$", printed, re.MULTILINE)
    return listed[1].split(", ") if listed else []


def _resolve(pins: dict[str, str], lock: Path, failure: str) -> str:
    """Write the lock file for the first Python that has the wheels, and return that Python's version."""
    wanted = lock.with_name("requirements.in")
    wanted.write_text("".join(f"{name}=={version}\n" for name, version in pins.items()))
    refusals = []
    for python in PYTHONS:
        options = ["--only-binary=:all:", f"--python={sys.executable}", f"--python-version={python}"]
        try:
            _uv("pip", "compile", wanted, *options, f"--output-file={lock}", failure=failure)
        except ProgramError as error:
            refusals.append(error)
            if not re.search("wheel|Python", error.output):
                break
        else:
            return python
    raise refusals[0]


def _interpreter(python: str) -> str | Path:
    if python == OWN_PYTHON:
        return sys.executable
    try:
        return _uv("python", "find", "--system", "--no-project", python, failure="not found").strip()
    except ProgramError:
        if programs.conda():
            return programs.python(python)
        return python  # uv downloads one of its own builds.


def _wheel_hash(folder: Path, lock: Path, package: str) -> str:
    """The lock lists every platform's wheel. The installed one is told by its tags."""
    site = [str(path) for path in folder.glob("lib/*/site-packages")]
    metadata = next(iter(distributions(name=package, path=site))).read_text("WHEEL") or ""
    tags = {tag for text in re.findall(r"^Tag: (\S+)", metadata, re.MULTILINE) for tag in parse_tag(text)}
    locked = {entry["name"]: entry for entry in tomllib.loads(lock.read_text())["packages"]}

    def shared_tags(wheel: dict) -> int:
        name = wheel.get("name") or unquote(wheel.get("url") or wheel["path"]).rpartition("/")[2]
        return len(tags & parse_wheel_filename(name)[3])

    digest = max(locked[canonicalize_name(package)]["wheels"], key=shared_tags)["hashes"].get("sha256")
    return f"sha256:{digest}" if digest else ""


def install(folder: Path, pins: dict[str, str]) -> dict[str, str]:
    package, version = next(iter(pins.items()))
    failure = f"could not install {package} {version}"
    with tempfile.TemporaryDirectory(prefix="counterfarm-") as scratch:
        lock = Path(scratch, "pylock.toml")
        python = _interpreter(_resolve(pins, lock, failure))
        _uv("venv", "--no-project", f"--python={python}", folder, failure=failure)
        options = ["--only-binary=:all:", "--compile-bytecode", f"--python={folder}/bin/python"]
        _uv("pip", "install", *options, "--requirements", lock, failure=failure)
        return {name: _wheel_hash(folder, lock, name) for name in pins}
