"""People's decisions about findings. Each is written into the history, and later runs keep to it."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from ..engine.errors import InputError
from .findings import find, lock_findings, note_history, variants_of
from .labels import copy_labels, merge_labels, return_labels
from .splitting import finding_for, identities_of, move_variants, note_split
from .summary import counted_variants, summarize
from .tables import CLOSED, TRIAGED, Action, Event, Finding, FindingState, Identity, Variant

MAX_NOTE_LENGTH = 2000
# Workers cannot file an engine's findings while a decision holds its lock, so one must end in seconds.
MOST_AT_ONCE = 200


def all_locked(session: Session, names: Sequence[str]) -> list[Finding]:
    """Return findings, freshly read, that nobody else can change until the transaction ends."""
    if len(names) > MOST_AT_ONCE:
        raise InputError(f"at most {MOST_AT_ONCE} findings can be changed at once, not {len(names):,}.")
    for engine in sorted({find(session, name).engine for name in names}):  # One order rules out a deadlock.
        lock_findings(session, engine)
    session.flush()
    session.expire_all()  # A worker may have changed them while we waited.
    return [find(session, name) for name in names]


def locked(session: Session, name: str) -> Finding:
    return all_locked(session, [name])[0]


def revision_of(session: Session, finding: Finding) -> int:
    """Return a number that grows with each line of the finding's history."""
    return session.scalar(select(func.max(Event.id)).where(Event.finding_id == finding.id)) or 0


def refuse_if_outdated(session: Session, name: str, finding: Finding, revision: int | None) -> None:
    """Refuse to change the finding that `name` leads to, if a person saw another revision of it."""
    if revision not in (None, revision_of(session, finding)):
        what = "has changed" if finding.id.startswith(name.lower()) else f"has become part of {finding.id}"
        raise InputError(f"{name} {what} since you opened it, so nothing was saved. Check it and try again.")


def tidied(text: str | None) -> str | None:
    """Return a reason or a link as it is stored. A browser sends line ends as CRLF."""
    return text and text.replace("\r\n", "\n").strip()


def _is_web_address(link: str) -> bool:
    try:
        parts = urlsplit(link)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.netloc) and link.isprintable() and " " not in link


def mark(
    session: Session,
    name: str,
    state: FindingState,
    *,
    reason: str | None = None,
    link: str | None = None,
    author: str = "",
) -> Finding:
    """Lock the finding with this name, and do as `mark_locked` does."""
    return mark_locked(session, locked(session, name), state, reason, link, author)


def mark_locked(
    session: Session, finding: Finding, state: FindingState, reason: str | None, link: str | None, author: str
) -> Finding:
    """Set a finding's state. Accepting or rejecting it needs a reason.

    A link that is not given stays, and so does the reason while the state does. An empty link removes it.
    A mark that changes nothing is not recorded.
    """
    reason, link = tidied(reason), tidied(link)
    if max(len(reason or ""), len(link or "")) > MAX_NOTE_LENGTH:
        raise InputError(f"a reason or link has at most {MAX_NOTE_LENGTH:,} characters.")
    if link and not _is_web_address(link):
        raise InputError("the link must be an http:// or https:// address.")
    if state is finding.state and (reason is None or (not reason and state in TRIAGED)):
        reason = finding.reason
    if state in TRIAGED and not reason:
        raise InputError(f"marking {finding.id} {state} needs a reason, for whoever meets it next.")
    reason, link = reason or "", finding.link if link is None else link
    if (state, reason, link) == (finding.state, finding.reason, finding.link):
        return finding
    if state is not finding.state:
        _overrule(variants_of(session, finding), state)
    note = reason if link == finding.link else f"{reason} {link or '(link removed)'}".strip()
    finding.state, finding.reason, finding.link = state, reason, link
    summarize(session, finding)
    note_history(session, finding, Action.MARKED, note, author=author)
    return finding


def _overrule(variants: list[Variant], state: FindingState) -> None:
    """Put variants in the states that give their finding the one that a person chose."""
    if state is FindingState.REJECTED:
        return  # It holds whatever the variants do.
    counted = counted_variants(variants)
    for variant in [each for each in counted if not each.is_fixed] or counted:
        if state is FindingState.FIXED and not variant.is_fixed:
            variant.fixed_version = ""
        variant.state = FindingState.OPEN if state in TRIAGED else state


def _take_decisions(kept: Finding, others: Sequence[Finding]) -> None:
    """Carry decisions over in a merge. Refuse where it would reject a live bug, or undo a rejection."""
    rejected = next((each for each in (kept, *others) if each.state is FindingState.REJECTED), None)
    live = next((each for each in (kept, *others) if each.state not in CLOSED), None)
    if rejected and live:
        raise InputError(
            f"{live.id} is {live.state} and {rejected.id} is rejected. Is it a bug or not?"
            " Mark both the same way, and then merge them."
        )
    merge_labels(kept, others)
    for other in others:
        if other.state in TRIAGED and kept.state not in TRIAGED:
            kept.state, kept.reason = other.state, other.reason
        kept.link = kept.link or other.link


def _return_decision(session: Session, source: Finding, earlier: Finding) -> None:
    """Drop what `source` has only from the finding whose merge is undone."""
    own = select(Event).where(
        Event.finding_id == source.id, Event.action.in_([Action.MARKED, Action.CHANGED])
    )
    events = session.scalars(own.order_by(Event.id)).all()
    others = session.scalars(select(Finding).where(Finding.merged_into == source.id)).all()
    decided = [*events[-1:], *others]
    if source.state is earlier.state and all(each.state is not source.state for each in decided):
        source.state = FindingState.OPEN  # Its variants give it its state again.
        source.reason = "" if source.reason == earlier.reason else source.reason
    if source.link == earlier.link and not any(source.link in event.note for event in events):
        source.link = ""
    return_labels(session, source, others)


def merge(session: Session, into: str, others: Sequence[str], *, author: str = "") -> Finding:
    """Move the other findings' variants to the first, and return it. Their ids go on leading to it."""
    kept, *named = all_locked(session, [into, *others])
    for name, other in zip(others, named, strict=True):
        if other is kept:
            raise InputError(f"{name} is already part of {kept.id}.")
        if other.engine != kept.engine:
            raise InputError(f"{kept.id} is in {kept.engine} and {other.id} in {other.engine}: two causes.")
    merged = list(dict.fromkeys(named))
    _take_decisions(kept, merged)
    for other in merged:
        for variant in variants_of(session, other):
            variant.finding_id, variant.merged_from = kept.id, variant.merged_from or other.id
        session.execute(update(Identity).where(Identity.finding_id == other.id).values(finding_id=kept.id))
        session.execute(update(Finding).where(Finding.merged_into == other.id).values(merged_into=kept.id))
        kept.last_seen_at = max(kept.last_seen_at, other.last_seen_at)
        other.merged_into = kept.id
    for variant in variants_of(session, kept):
        variant.pinned = not variant.pending
    summarize(session, kept)
    for other in merged:
        note_history(session, other, Action.MERGED, f"merged into {kept.id}", author=author)
        note_history(session, kept, Action.MERGED, f"took in {other.id}: {other.title}", author=author)
    return kept


def _chosen(source: Finding, variants: list[Variant], names: Sequence[str]) -> list[Variant]:
    """Return the variants that have these ids or identities, or came from these merged findings."""

    def names_of(variant: Variant) -> set[str]:
        return {variant.id, variant.new_id, variant.merged_from, *identities_of([variant])} - {""}

    wanted = {name.strip().lower() for name in names}
    if unknown := wanted.difference(*map(names_of, variants)):
        cure = f"Give all 12 digits of one that counterfarm findings show {source.id} lists."
        raise InputError(f"{source.id} has no variant {min(unknown)}. {cure}")
    # Variants that were found after a merge leave with the merged finding whose identity they have.
    brought = identities_of(each for each in variants if each.merged_from in wanted)
    brought -= identities_of(each for each in variants if each.pinned and each.merged_from not in wanted)
    return [each for each in variants if wanted & names_of(each) or each.identity in brought]


def split(session: Session, name: str, variant_ids: Sequence[str], *, author: str = "") -> Finding:
    """Move variants to a finding of their own, and return it. Undoing a merge brings the old id back."""
    source = locked(session, name)
    variants = variants_of(session, source)
    moved = _chosen(source, variants, variant_ids)
    if not 0 < len(moved) < len(variants):
        raise InputError(f"choose some of the variants of {source.id}, and leave it at least one.")

    staying = {variant.merged_from for variant in variants if variant not in moved}
    whole = {variant.merged_from for variant in moved} - staying
    merged = select(Finding).where(Finding.merged_into == source.id, Finding.id.in_(whole))
    if part := session.scalars(merged.order_by(Finding.first_seen_at, Finding.id)).first():
        part.merged_into = None
        _return_decision(session, source, part)
    else:
        part = finding_for(session, source, moved)
        copy_labels(session, source, part)
    part.split_from = source.id
    for variant in moved:
        variant.pinned, variant.pending, variant.merged_from = True, False, ""
    move_variants(session, source, moved, part)
    for finding in (source, part):
        summarize(session, finding)
    note_split(session, source, moved, part, author=author)
    return part
