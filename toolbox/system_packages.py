"""What `make` runs to install programs: from conda-forge where it can, else with apt or Homebrew.

The `counterfarm` command never imports this: only `make` changes the system's own packages.
"""

import logging
import re
import shutil
import subprocess
import sys

from ..engine.errors import InputError
from . import programs
from .accounts import is_root
from .installs import notices
from .programs import MARIADB, NODE, POSTGRES, REDIS, Need

COMPOSE = Need(
    "Docker Compose",
    ("docker-compose",),
    "docker-compose",
    apt="docker-compose",
    brew="docker-compose",
    oldest=2,
    places=("/usr/libexec/docker/cli-plugins", "/usr/lib/docker/cli-plugins"),
)
PGBOUNCER = Need("PgBouncer", ("pgbouncer",), "", apt="pgbouncer", brew="pgbouncer", places=("/usr/sbin",))
ALERTMANAGER = Need("Alertmanager", ("amtool",), "", apt="prometheus-alertmanager")
ACTIONLINT = Need("actionlint", ("actionlint",), "actionlint", brew="actionlint")
GOALS = {
    "demo": (POSTGRES, REDIS, NODE),
    "test": (
        POSTGRES,
        REDIS,
        NODE,
        Need("git", ("git",), "", apt="git", brew="git"),
        Need("Chromium", ("chromium",), "", apt="chromium", brew="chromium"),
        # conda-forge's Prometheus comes without promtool.
        Need("Prometheus", ("prometheus", "promtool"), "", apt="prometheus", brew="prometheus"),
        ALERTMANAGER,
        ACTIONLINT,
        COMPOSE,
        PGBOUNCER,
        Need("SQLite's shell", ("sqlite3",), "", apt="sqlite3", brew="sqlite"),
        Need("A C compiler", ("cc",), "", apt="gcc libc6-dev"),
        MARIADB,
    ),
}


def _call(*command: str) -> None:
    notices.info("Running %s", " ".join(command))
    subprocess.run(command, check=False)  # What is still missing afterwards is reported by name.


def _apt_has(need: Need) -> bool:
    """Say whether apt has a version that is recent enough. Debian 12's Node 18, for one, is not."""
    if not need.apt:
        return False
    shown = subprocess.run(
        ["apt-cache", "show", "--no-all-versions", need.apt.split()[0]], capture_output=True, text=True
    )
    major = re.search(r"^Version: (?:\d+:)?(\d+)", shown.stdout, re.MULTILINE)
    return major is not None and int(major[1]) >= (need.oldest or 0)


def _install_with_system(needs: list[Need]) -> None:
    if shutil.which("apt-get") and (is_root() or shutil.which("sudo")):
        apt = [*([] if is_root() else ["sudo"]), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        _call(*apt, "update")
        if names := [name for need in filter(_apt_has, needs) for name in need.apt.split()]:
            _call(*apt, "install", "--yes", "--no-install-recommends", *names)
    elif shutil.which("brew"):
        _call("brew", "install", *(need.brew for need in needs if need.brew))


def prepare(goal: str) -> list[Need]:
    """Install what the goal needs, and return what is still missing."""
    missing = [need for need in GOALS[goal] if not programs.find(need)]
    from_conda = [need for need in missing if need.package and programs.conda()]
    rest = [need for need in missing if need not in from_conda]
    if rest:
        _install_with_system(rest)
    if goal != "demo":  # The demo fetches these itself, with its dashboard already up.
        for need in from_conda:
            programs.provide(need)
    return [need for need in rest if not programs.find(need)]


def main(goal: str) -> int:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        missing = prepare(goal)
    except InputError as error:
        notices.error("error: %s", error)
        return 2
    for need in missing:
        notices.error("%s was not found. %s", need, need.cure)
    # Without one of the others, the demo leaves out some targets, and only the tests that need it fail.
    return 2 if POSTGRES in missing or REDIS in missing else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
