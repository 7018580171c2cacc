"""Runs the action's command with every report switched on, and tells later steps where they are."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path


def main() -> int:
    folder = Path(tempfile.mkdtemp(prefix="counterfarm-", dir=os.environ["RUNNER_TEMP"]))
    summary, junit = folder / "summary.md", folder / "junit.xml"
    try:
        arguments = shlex.split(os.environ["ARGUMENTS"])
    except ValueError as error:
        print(f"::error title=Counterfarm::The input `arguments` cannot be read: {error}.")
        return 2
    # Without -P, a folder of the project's could stand in for one of Counterfarm's modules.
    command = [sys.executable, "-P", "-m", "counterfarm.cli", *arguments]
    status = subprocess.call([*command, "--github", "--summary", summary, "--junit", junit])
    if not summary.exists():  # The last run's comment must not be left to speak for this one.
        summary.write_text(f"Counterfarm ended with status {status} and no result. See the job's log.\n")
    with Path(os.environ["GITHUB_OUTPUT"]).open("a") as outputs:
        outputs.write(f"status={status}\nsummary={summary}\njunit={junit}\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
