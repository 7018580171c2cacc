"""Makes one decision about many findings: about all of them, or, if any refuses it, about none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from ..engine.errors import InputError
from . import triage
from .labels import Label, set_label
from .summary import summarize
from .tables import Finding, FindingState


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What to change in each finding. None leaves a thing as it is, and the merge comes last."""

    state: FindingState | None = None
    reason: str | None = None
    link: str | None = None
    labels: Mapping[Label, str | None] = field(default_factory=dict)
    merge: bool = False  # Into the oldest.

    @property
    def marks(self) -> bool:
        return (self.state, self.reason, self.link) != (None, None, None)

    def holds_for(self, finding: Finding) -> bool:
        """Say whether a finding is already marked and labelled as decided."""
        marks = (
            (self.state, finding.state),
            (triage.tidied(self.reason), finding.reason),
            (triage.tidied(self.link), finding.link),
        )
        labelled = all(label.of(finding) == value for label, value in self.labels.items())
        return labelled and all(asked in (None, present) for asked, present in marks)


def decide(
    session: Session,
    names: Sequence[str],
    decision: Decision,
    *,
    revisions: Mapping[str, int] | None = None,
    author: str = "",
) -> list[Finding]:
    """Apply a decision, and return the findings that the names then lead to.

    `revisions` holds, by name, the revisions that the person saw. A finding that has changed since is
    refused, unless it is already as decided, as after the first click of a double click.
    """
    if decision == Decision():
        raise InputError("there is nothing to change. Give a state, a severity or an assignee, or merge.")
    if len(set(names)) < (2 if decision.merge else 1):
        raise InputError("select two findings or more to merge." if decision.merge else "select a finding.")
    revisions = revisions or {}
    if stray := revisions.keys() - set(names):
        raise InputError(f"{min(stray)[:40]} has a revision, but is not among the findings.")
    named = dict(zip(names, triage.all_locked(session, names), strict=True))
    findings = list(dict.fromkeys(named.values()))
    for name, finding in named.items():
        in_place = len(findings) == 1 if decision.merge else finding.id.startswith(name.lower())
        if not (in_place and decision.holds_for(finding)):
            triage.refuse_if_outdated(session, name, finding, revisions.get(name))
    with session.begin_nested():
        for finding in findings:
            for label, value in decision.labels.items():
                set_label(session, finding, label, value, author)
            if decision.labels:
                summarize(session, finding)
            if decision.marks:
                state = decision.state or finding.state
                triage.mark_locked(session, finding, state, decision.reason, decision.link, author)
        if decision.merge and len(findings) > 1:
            oldest, *others = sorted(findings, key=lambda finding: (finding.first_seen_at, finding.id))
            return [triage.merge(session, oldest.id, [other.id for other in others], author=author)]
    return findings
