"""The `counterfarm findings` commands, which list, show and triage the farm's findings."""

import getpass
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from ...corpus import triage
from ...corpus.database import open_farm
from ...corpus.findings import find, whole_history, witness_bundle
from ...corpus.proposals import merge_proposals
from ...corpus.tables import NOT_MERGED, Finding, FindingState
from ...corpus.versions import in_order
from ...engine.model.bundle import Vote
from ...engine.wording import counted
from ...reports.text.display import printable, show_votes, telling_steps
from ...reports.text.terminal import show_bundle
from ...reports.text.transcript import as_text, witness_lines
from ..support.corpus_arguments import ContractFilter, TargetFilter
from ..support.output import JsonOption, attributes, out, print_json, print_result, print_wide, table
from .findings_file import file_findings

app = typer.Typer()

_STATES = ", ".join(FindingState)

Id = Annotated[str, typer.Argument(metavar="ID", help="A finding's id, or four or more of its first digits.")]
Engines = Annotated[
    list[str] | None, typer.Option("--target", metavar="NAME", help="Only this engine; may repeat.")
]
States = Annotated[
    list[FindingState] | None,
    typer.Option(
        "--state", metavar="STATE", case_sensitive=False, help=f"Only this state: {_STATES}; may repeat."
    ),
]

_SUMMARY = (
    *("id", "title", "target", "state", "engine", "kind", "severity", "contract", "operations", "sightings"),
    *("reason", "link", "first_version", "fixed_version", "first_seen_at", "last_seen_at"),
)


def _summary(finding: Finding) -> dict[str, Any]:
    return attributes(finding, *_SUMMARY) | {"witness": finding.witness_id}


def _details(session: Session, finding: Finding) -> dict[str, Any]:
    return _summary(finding) | {
        "variants": [
            attributes(it, "id", "title", "sightings", "state", "failing_version")
            | {"witness": it.witness_id}
            for it in finding.variants
        ],
        "versions": [attributes(it, "version", "verdict", "note") for it in in_order(finding.versions)],
        "votes": [attributes(it, "system", "sides_with") for it in finding.votes],
        "history": [
            attributes(it, "at", "action", "state", "author", "note")
            for it in whole_history(session, finding)
        ],
        "proposals": [
            attributes(it, "id", "title", "state", "why") for it in merge_proposals(session, finding)
        ],
    }


def _author() -> str:
    with suppress(OSError, KeyError):  # A container's user may have no name.
        return getpass.getuser()
    return ""


@app.command("list")
def list_findings(
    targets: Engines = None,
    contracts: ContractFilter = None,
    states: States = None,
    as_json: JsonOption = False,
) -> None:
    """List findings, the newest first."""
    query = select(Finding).where(NOT_MERGED).order_by(Finding.first_seen_at.desc(), Finding.id)
    if targets:
        engines = {name for target in targets for name in (target, target.lower().partition("@")[0])}
        query = query.where(or_(Finding.engine.in_(engines), Finding.target.in_(targets)))
    if contracts:
        query = query.where(Finding.contracts.overlap([*contracts, *map(str.lower, contracts)]))
    if states:
        query = query.where(Finding.state.in_(states))
    with open_farm() as session:
        findings = session.scalars(query).all()
    rows = ((each.id, each.state, each.target, each.title) for each in findings)
    nothing = "No findings match." if targets or contracts or states else "No findings yet."
    listing = table(("Finding", "State", "Target", "Title"), rows) if findings else nothing
    print_result(as_json, {"findings": [_summary(finding) for finding in findings]}, listing)


@app.command()
def show(name: Id, as_json: JsonOption = False) -> None:
    """Show a finding's best witness, variants, failing versions and history, and what other engines say."""
    with open_farm() as session:
        finding = find(session, name)
        document, bundle = _details(session, finding), witness_bundle(session, finding.witness_id)
    if as_json:
        steps = [step.text for step in telling_steps(bundle.steps)]
        received = as_text(witness_lines(bundle))
        answers = attributes(bundle.mismatch, "expected", "actual")
        print_json(document | {"steps": steps, "received": received} | answers)
        return
    out.print(show_bundle(bundle, finding.id, finding.id))
    decision = " ".join(filter(None, (finding.reason, finding.link)))
    state = f"It is {finding.state}, and was seen {counted(finding.sightings, 'time')}. {decision}"
    for line in (state, *show_votes([Vote(**vote) for vote in document["votes"]])):
        out.print(printable(line))
    for event in document["history"]:
        event["at"] = f"{event['at'].astimezone():%Y-%m-%d %H:%M}"
    for part in ("variants", "versions", "history"):
        if rows := document[part]:
            out.print(f"\n{part.capitalize()}", style="bold")
            headings = [key.replace("_", " ") for key in rows[0]]
            print_wide(table(headings, (row.values() for row in rows)))
    for other in document["proposals"]:
        out.print(
            "\n" + printable(f"{other['id']} may have the same cause, since {other['why']}: {other['title']}")
        )
        out.print(f"  counterfarm findings merge {finding.id} {other['id']}")


@app.command()
def mark(
    name: Id,
    state: Annotated[
        FindingState, typer.Argument(metavar="STATE", case_sensitive=False, help="The new state.")
    ],
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Needed for accepted and rejected.")
    ] = None,
    link: Annotated[str, typer.Option(metavar="URL", help="The upstream issue.")] = "",
    remove_link: Annotated[bool, typer.Option("--remove-link", help="Remove the link that it has.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Set a finding's state: accepted is a known bug, and rejected is not a bug. Both stay quiet."""
    with open_farm() as session:
        new_link = link or ("" if remove_link else None)
        finding = triage.mark(session, name, state, reason=reason, link=new_link, author=_author())
    print_result(as_json, _summary(finding), f"{finding.id} is now {finding.state}.")


@app.command()
def merge(
    name: Id,
    others: Annotated[list[str], typer.Argument(metavar="OTHER", help="Findings of the same cause.")],
    as_json: JsonOption = False,
) -> None:
    """Make the others part of the first finding. Their ids go on leading to it."""
    with open_farm() as session:
        finding = triage.merge(session, name, others, author=_author())
    print_result(
        as_json, _summary(finding), f"{finding.id} now has {counted(finding.variant_count, 'variant')}."
    )


@app.command()
def split(
    name: Id,
    variants: Annotated[
        list[str], typer.Argument(metavar="VARIANT", help="Variants' ids, or the id of a merged finding.")
    ],
    as_json: JsonOption = False,
) -> None:
    """Move variants to a finding of their own."""
    with open_farm() as session:
        finding = triage.split(session, name, variants, author=_author())
    print_result(as_json, _summary(finding), f"Moved them to {finding.id}: {printable(finding.title)}")


app.command("file")(file_findings)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write.")],
    targets: TargetFilter = None,
    contracts: ContractFilter = None,
    states: States = None,
    as_json: JsonOption = False,
) -> None:
    """Write findings and their witnesses as the folder that `hunt --known` reads."""
    from ...corpus.releases.known_folder import write_known
    from ...corpus.releases.manifest import Selection

    state_names = tuple(each.value for each in states or ())
    selection = Selection(tuple(targets or ()), tuple(contracts or ()), state_names)
    with open_farm() as session:
        count = write_known(session, folder, selection)
    line = f"Wrote {counted(count, 'finding')} to {folder}. Use it with: counterfarm hunt --known {folder}"
    print_result(as_json, {"folder": folder, "findings": count}, line)
