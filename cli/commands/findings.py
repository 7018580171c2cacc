"""The `counterfarm findings` commands, which list, show and triage the farm's findings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from ...corpus import labels, triage
from ...corpus.bulk_triage import Decision, decide
from ...corpus.database import open_farm
from ...corpus.findings import find, whole_history, witness_bundle
from ...corpus.origins import INTRODUCED, origin_of
from ...corpus.proposals import merge_proposals
from ...corpus.replay_lines import replay_where_failing
from ...corpus.tables import NOT_MERGED, Finding, FindingOrder, FindingState
from ...corpus.versions import in_order
from ...engine.compare.severity import Severity
from ...engine.model.bundle import Vote
from ...engine.wording import counted
from ...reports.text.display import printable, show_votes, telling_steps
from ...reports.text.terminal import show_bundle
from ...reports.text.transcript import as_text, witness_lines
from ..support.author import current_author
from ..support.corpus_arguments import ContractFilter, TargetFilter
from ..support.output import JsonOption, attributes, out, print_json, print_result, print_wide, table
from .findings_file import file_findings

app = typer.Typer()

_STATES = ", ".join(FindingState)

Id = Annotated[str, typer.Argument(metavar="ID", help="A finding's id, or four or more of its first digits.")]
Ids = Annotated[
    list[str],
    typer.Argument(
        metavar="ID...", help=f"Up to {triage.MOST_AT_ONCE} findings. If one is refused, none is changed."
    ),
]
Severities = Annotated[
    list[Severity] | None,
    typer.Option(
        "--severity",
        metavar="SEVERITY",
        case_sensitive=False,
        help=f"Only this severity: {', '.join(Severity)}; may repeat.",
    ),
]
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
    *("derived_severity", "severity_override", "assignee"),
)


def _summary(finding: Finding) -> dict[str, Any]:
    return attributes(finding, *_SUMMARY) | {"witness": finding.witness_id}


def _details(session: Session, finding: Finding) -> dict[str, Any]:
    return _summary(finding) | {
        "origin": origin_of(session, finding),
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


def _table(findings: Sequence[Finding]) -> Table:
    shown = ["id", "state", "severity", "target", "title"]
    if any(finding.assignee for finding in findings):
        shown.insert(-1, "assignee")
    rows = ([getattr(finding, name) or "" for name in shown] for finding in findings)
    return table(["Finding", *map(str.capitalize, shown[1:])], rows)


def _standing(finding: Finding) -> str:
    """Return the sentences that give a finding's severity and assignee."""
    overridden = (
        f", set by a person in place of {finding.derived_severity}" if finding.severity_override else ""
    )
    assigned = f" It is assigned to {finding.assignee}." if finding.assignee else ""
    return f"Its severity is {finding.severity}{overridden}.{assigned}"


def _decide(names: Sequence[str], decision: Decision) -> list[Finding]:
    with open_farm() as session:
        return decide(session, names, decision, author=current_author())


def _label(names: Sequence[str], label: labels.Label, value: str | None, as_json: bool) -> None:
    findings = _decide(names, Decision(labels={label: value}))
    print_result(as_json, {"findings": [_summary(finding) for finding in findings]}, _table(findings))


@app.command("list")
def list_findings(
    targets: Engines = None,
    contracts: ContractFilter = None,
    states: States = None,
    severities: Severities = None,
    assignees: Annotated[
        list[str] | None,
        typer.Option(
            "--assignee", metavar="NAME", help=f"Only this assignee, or {labels.NOBODY}; may repeat."
        ),
    ] = None,
    introduced: Annotated[
        bool, typer.Option("--introduced", help="Only those that pass on their base.")
    ] = False,
    order: Annotated[
        FindingOrder | None,
        typer.Option(
            "--order",
            metavar="ORDER",
            case_sensitive=False,
            help="severity, or newest. Default: newest with --json.",
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List findings: the gravest first, and the fixed and rejected last."""
    *columns, last = (order or (FindingOrder.NEWEST if as_json else FindingOrder.SEVERITY)).columns
    query = select(Finding).where(NOT_MERGED).order_by(*(column.desc() for column in columns), last)
    if targets:
        engines = {name for target in targets for name in (target, target.lower().partition("@")[0])}
        query = query.where(or_(Finding.engine.in_(engines), Finding.target.in_(targets)))
    if contracts:
        query = query.where(Finding.contracts.overlap([*contracts, *map(str.lower, contracts)]))
    if states:
        query = query.where(Finding.state.in_(states))
    if severities:
        query = query.where(Finding.severity.in_(severities))
    if introduced:
        query = query.where(INTRODUCED)
    with open_farm() as session:
        if assignees:
            query = query.where(labels.assigned_to(session, assignees))
        findings = session.scalars(query).all()
    filtered = targets or contracts or states or severities or assignees or introduced
    listing = _table(findings) if findings else "No findings match." if filtered else "No findings yet."
    print_result(as_json, {"findings": [_summary(finding) for finding in findings]}, listing)


@app.command()
def show(name: Id, as_json: JsonOption = False) -> None:
    """Show a finding's best witness, variants, failing versions and history, and what other engines say."""
    with open_farm() as session:
        finding = find(session, name)
        document, bundle = _details(session, finding), witness_bundle(session, finding.witness_id)
        replay = replay_where_failing(session, bundle)
    if as_json:
        steps = [step.text for step in telling_steps(bundle.steps)]
        received = as_text(witness_lines(bundle))
        answers = attributes(bundle.mismatch, "expected", "actual")
        print_json(document | {"steps": steps, "received": received} | answers)
        return
    out.print(show_bundle(bundle, finding.id, finding.id, finding.severity, replay))
    decision = " ".join(filter(None, (finding.reason, finding.link)))
    state = f"It is {finding.state}, and was seen {counted(finding.sightings, 'time')}. {decision}"
    for line in (state, _standing(finding), *show_votes([Vote(**vote) for vote in document["votes"]])):
        out.print(printable(line))
    if origin := document["origin"]:
        out.print(printable(origin.text))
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
    names: Ids,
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
    """Set the state of findings: accepted is a known bug, and rejected is not a bug. Both stay quiet."""
    findings = _decide(
        names, Decision(state=state, reason=reason, link=link or ("" if remove_link else None))
    )
    summaries = [_summary(finding) for finding in findings]
    alone = summaries[0] if len(names) == 1 else {}  # Programs read a single finding's keys at the top.
    lines = (f"{finding.id} is now {finding.state}." for finding in findings)
    print_result(as_json, alone | {"findings": summaries}, *lines)


@app.command("severity")
def set_severity(
    names: Ids,
    severity: Annotated[
        str, typer.Argument(metavar="SEVERITY", help=f"One of {', '.join(labels.SEVERITY_CHOICES)}.")
    ],
    as_json: JsonOption = False,
) -> None:
    """Override the severity of findings. With derived, it follows their witnesses again."""
    _label(names, labels.SEVERITY, labels.read_severity(severity), as_json)


@app.command()
def assign(
    names: Ids,
    to: Annotated[str, typer.Option(metavar="NAME", help=f"Any name, or {labels.NOBODY} for no one.")],
    as_json: JsonOption = False,
) -> None:
    """Assign findings to someone."""
    _label(names, labels.ASSIGNEE, labels.read_assignee(to), as_json)


@app.command()
def merge(
    name: Id,
    others: Annotated[list[str], typer.Argument(metavar="OTHER", help="Findings of the same cause.")],
    as_json: JsonOption = False,
) -> None:
    """Make the others part of the first finding. Their ids go on leading to it."""
    with open_farm() as session:
        finding = triage.merge(session, name, others, author=current_author())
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
        finding = triage.split(session, name, variants, author=current_author())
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
