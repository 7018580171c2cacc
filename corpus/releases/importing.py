"""Takes a verified release into the farm: its files as they are, and its findings into the corpus."""

from typing import NamedTuple

from sqlalchemy import exists, select
from sqlalchemy.exc import DataError
from sqlalchemy.orm import Session

from ...engine.errors import InputError
from ...engine.model.observation import Verdict
from ...hunting.known import FindingRecord, VariantRecord
from ..contracts import store_contract
from ..database import cause
from ..findings import lock_findings, note_history, variant_of_witness, variants_of
from ..intake import add_variant, keep_outside_run, known_variant
from ..summary import summarize
from ..tables import TRIAGED, Action, Event, Finding, FindingState, Release, Variant
from ..versions import record_result, record_votes
from .contents import Contents
from .stored import last_number, lock_releases, store_blobs, store_release


class Imported(NamedTuple):
    """The result of importing a release."""

    number: int  # In this farm: the release's own, unless that was taken.
    already_there: bool
    new_findings: int = 0


def _judged_here(session: Session, finding: Finding) -> bool:
    """Whether this farm has run the finding or someone has triaged it, which outranks any release."""
    acted = Event.action.in_([Action.MARKED, Action.MERGED, Action.SPLIT]) | Event.run_id.is_not(None)
    history = exists().where(Event.finding_id == finding.id, acted)
    return finding.last_run_id is not None or bool(session.scalar(select(history)))


def _file_variant(session: Session, release: Contents, record: FindingRecord, listed: VariantRecord) -> bool:
    """File one variant under the ids that the release gives it, and return whether its finding is new."""
    key = (listed.identity, listed.id)
    variant = session.get(Variant, key)
    if variant and variant.witness_id == listed.witness:
        return False
    bundle = release.witness(record, listed)
    version = bundle.target.version
    # Variants that a later recipe has renamed may share a fingerprint, and are still not the same.
    renamed = key != (bundle.fingerprint.identity, bundle.fingerprint.variant)
    variant = variant or (
        variant_of_witness(session, bundle.id) if renamed else known_variant(session, bundle, version)
    )
    if variant:
        keep_outside_run(session, variant, bundle)
        summarize(session, session.get_one(Finding, variant.finding_id))
        return False
    filed = add_variant(session, bundle, version, record.id, key)
    filed.finding.imported |= filed.new_finding
    filed.variant.pending = filed.finding.state is FindingState.FIXED
    if filed.finding.id != record.id:
        summarize(session, filed.finding)
    return filed.new_finding


def _take_record(session: Session, finding: Finding, record: FindingRecord) -> None:
    """Give a finding and its variants the state and the results that the release records."""
    state = FindingState(record.state)
    finding.state, finding.reason, finding.link = state, record.reason, record.link
    failing = [result.version for result in record.versions if result.verdict is Verdict.WITNESSED]
    for variant in variants_of(session, finding):
        variant.state = FindingState.OPEN if state in TRIAGED else state
        variant.pending, variant.fixed_version = False, record.fixed_version
        variant.failing_version = failing[-1] if failing else variant.failing_version
    for result in record.versions:
        record_result(session, finding.id, result.version, result.verdict)
    record_votes(session, finding.id, record.votes)


def _file_finding(session: Session, release: Contents, record: FindingRecord) -> bool:
    """File one finding of the release, and return whether it is new to this farm."""
    new = True in [_file_variant(session, release, record, listed) for listed in record.variants]
    finding = session.get(Finding, record.id)
    if finding is None or finding.merged_into:
        return new
    if finding.engine == record.engine and not _judged_here(session, finding):
        changed = finding.state != record.state
        _take_record(session, finding, record)
        if new or changed:
            note = f"imported from a release that was recorded on {release.manifest.recorded}"
            note_history(session, finding, Action.CHANGED, note)
    summarize(session, finding)
    return new


def import_release(session: Session, release: Contents) -> Imported:
    """Import a release within the caller's transaction, so that a failure leaves nothing behind."""
    try:
        return _import(session, release)
    except (DataError, UnicodeEncodeError) as error:
        reason = cause(error) if isinstance(error, DataError) else error.reason
        raise InputError(f"{release.name}: holds a value that the farm cannot store: {reason}.") from error


def _import(session: Session, release: Contents) -> Imported:
    lock_releases(session)
    if number := session.scalar(select(Release.number).where(Release.sha256 == release.sha256)):
        return Imported(number, already_there=True)
    number = release.manifest.number
    if session.get(Release, number):
        number = last_number(session) + 1
    store_blobs(session, release.files())
    store_release(session, number, release.manifest, release.manifest_bytes, imported=True)
    for contract in release.contracts():
        store_contract(session, contract)
    for engine in sorted({record.engine for record in release.findings()}):
        lock_findings(session, engine)
    return Imported(number, False, sum(_file_finding(session, release, each) for each in release.findings()))
