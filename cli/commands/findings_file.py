"""The `counterfarm findings file` command, which files findings as issues on GitHub."""

import time
from typing import Annotated

import typer
from msgspec import to_builtins

from ...corpus.database import open_farm
from ...reports.text.display import printable
from ..support.author import current_author
from ..support.output import JsonOption, print_result
from ..support.status import Status

POLL_SECONDS = 0.5


def file_findings(
    names: Annotated[list[str], typer.Argument(metavar="ID", help="The findings to file.")],
    wait: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="How long to wait for the coordinator.")
    ] = 60,
    as_json: JsonOption = False,
) -> None:
    """File findings as issues, in the repository that their campaign names. None is filed twice.

    Exits 1 if GitHub refuses one, and 3 if one is still waiting. The coordinator then goes on trying.
    """
    from ...coordinator.leases.workers import coordinator_is_up
    from ...coordinator.trackers.issues import IssueState, issue_status, request_issue

    with open_farm() as session:
        statuses = [request_issue(session, name, author=current_author()) for name in names]
        is_served = coordinator_is_up(session)
    deadline = time.monotonic() + (wait if is_served else 0)
    while time.monotonic() < deadline and any(
        each.state is IssueState.WAITING and not each.error for each in statuses
    ):
        time.sleep(POLL_SECONDS)
        with open_farm() as session:
            statuses = [issue_status(session, name) for name in names]
    lines = []
    for each in statuses:
        words = each.url or (f"not filed: {each.error}." if each.error else "not filed yet.")
        if each.state is IssueState.WAITING:
            words += " The coordinator goes on trying." if is_served else " No coordinator is running."
        lines.append(printable(f"{each.finding}  {words}"))
    print_result(as_json, {"issues": to_builtins(statuses)}, *lines)
    if unfiled := [each for each in statuses if not each.url]:
        raise typer.Exit(Status.FAILED if any(each.error for each in unfiled) else Status.INCONCLUSIVE)
