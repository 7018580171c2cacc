"""Releases, from a real farm's database to files and into another farm."""

import hashlib
import io
import json
import os
import shutil
import tarfile
import uuid
import zipfile
from contextlib import ExitStack
from xml.etree import ElementTree

import jsonschema
import pytest
from msgspec.structs import replace
from script_witnesses import division, lost_upsert, right_join
from sqlalchemy import func, select

from counterfarm.corpus import triage
from counterfarm.corpus.database import Database
from counterfarm.corpus.intake import file_witness
from counterfarm.corpus.releases import importing
from counterfarm.corpus.releases.checking import CheckResult, ReleaseCheck
from counterfarm.corpus.releases.comparison import compare
from counterfarm.corpus.releases.importing import import_release
from counterfarm.corpus.releases.known_folder import write_known
from counterfarm.corpus.releases.manifest import Selection
from counterfarm.corpus.releases.packing import archive_chunks, write_archive, write_release_folder
from counterfarm.corpus.releases.stored import StoredRelease, make_release
from counterfarm.corpus.releases.unpacking import open_release
from counterfarm.corpus.tables import Feature, Finding, FindingState, Release, ReleaseBlob, Total
from counterfarm.engine.errors import InputError
from counterfarm.engine.model.tree import literal
from counterfarm.hunting.known import Novelty, read_known

UPSERTS = "mutant:lost-upsert"


def migrated(url):
    database = Database(url, pooled=False)
    database.migrate()
    return database


@pytest.fixture(scope="module")
def farm_url(postgres_server):
    """Three findings and some coverage, frozen as release 1."""
    url = postgres_server.create_database(f"releases_{uuid.uuid4().hex}")
    with migrated(url).begin() as session:
        for bundle in (division(), lost_upsert(), right_join()):
            engine = bundle.target.engine
            file_witness(session, bundle)
            session.add(Total(engine=engine, contract="script", traces=5, operations=9, target_id=0))
            session.add(Feature(engine=engine, contract="script", name="table:empty"))
        link = "https://example.com/issues/1"
        triage.mark(
            session, right_join().fingerprint.identity, FindingState.ACCEPTED, reason="sent", link=link
        )
        make_release(session, Selection())
    return url


@pytest.fixture
def session(farm_url):
    """Whatever a test does to the farm is rolled back."""
    with Database(farm_url, pooled=False).begin() as session:
        yield session
        session.rollback()


@pytest.fixture
def folder(session, tmp_path):
    write_release_folder(StoredRelease(session, 1), tmp_path / "release")
    return tmp_path / "release"


def files_of(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_bytes())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def a_witness(folder):
    return min(folder.glob("witnesses/*/*.json"))


def refusal(place):
    with pytest.raises(InputError) as raised, open_release(place):
        pass
    return str(raised.value)


def test_export_import_and_export_again_gives_the_same_bytes(cli, farm_url, postgres_url, tmp_path):
    ours, theirs = ({"COUNTERFARM_DATABASE_URL": url} for url in (farm_url, postgres_url))
    empty = migrated(postgres_url)
    cli("corpus", "export", "1", "--out", "first.tar.gz", env=ours, status=0)
    pin = hashlib.sha256((tmp_path / "first.tar.gz").read_bytes()).hexdigest()

    assert (
        "not the"
        in cli("corpus", "import", "first.tar.gz", "--sha256", "0" * 64, env=theirs, status=2).stderr
    )
    first = cli("corpus", "import", "first.tar.gz", "--sha256", pin, "--json", env=theirs, status=0).json
    again = cli("corpus", "import", "first.tar.gz", "--json", env=theirs, status=0).json
    cli("corpus", "export", "--out", "second.tar.gz", env=theirs, status=0)

    assert (first["new_findings"], again["new_findings"], again["already_there"]) == (3, 0, True)
    assert (tmp_path / "second.tar.gz").read_bytes() == (tmp_path / "first.tar.gz").read_bytes()
    with empty.begin() as session:
        # The findings are in the corpus too, with their triage: a release made there says the same of them.
        assert [*make_release(session, Selection()).findings()] == [*StoredRelease(session, 1).findings()]


@pytest.mark.parametrize("name", ["r.tar.gz", "r.tgz", "r.tar", "R.ZIP"])
def test_every_archive_holds_the_same_release(session, tmp_path, name):
    stored = StoredRelease(session, 1)
    write_archive(stored, tmp_path / name)
    first = (tmp_path / name).read_bytes()
    with open_release(tmp_path / name) as release:
        assert (release.sha256, dict(release.files())) == (stored.sha256, dict(stored.files()))
        write_archive(release, tmp_path / name)
    assert (tmp_path / name).read_bytes() == first


@pytest.mark.parametrize("format", ["gztar", "zip"])
def test_a_folder_that_someone_packed_again_is_read(folder, tmp_path, format):
    (folder / ".DS_Store").write_text("x")
    with open_release(type(folder)(shutil.make_archive(str(tmp_path / "again"), format, folder))) as release:
        assert release.manifest.counts.findings == 3


def test_every_file_fits_its_schema(session, tmp_path):
    bundle = division()
    huge = replace(bundle, original=replace(bundle.original, schema=(literal(2**63 - 1),)))
    file_witness(session, replace(huge, fingerprint=replace(bundle.fingerprint, variant="0" * 12)))
    write_release_folder(make_release(session, Selection()), tmp_path / "r")
    places = {"manifest": "manifest.json", "finding": "findings/*", "bundle": "witnesses/*/*"}
    for name, pattern in (places | {"contract": "contracts/*", "coverage": "coverage/*"}).items():
        schema = json.loads((tmp_path / f"r/schemas/{name}.schema.json").read_bytes())
        documents = [json.loads(path.read_bytes()) for path in (tmp_path / "r").glob(pattern)]
        assert documents
        for document in documents:
            jsonschema.validate(document, schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({**documents[0], "surplus": 1}, schema)


def rehash(folder, path):
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    edit_manifest(folder, lambda manifest: manifest["files"].update({str(path.relative_to(folder)): digest}))


def forge(folder):
    path = a_witness(folder)
    path.write_bytes(path.read_bytes().replace(b'"seed":null', b'"seed":7'))
    rehash(folder, path)


def link_out(folder):
    shutil.move(folder / "witnesses", folder.parent / "outside")
    (folder / "witnesses").symlink_to(folder.parent / "outside")


DAMAGE = {
    "it has been changed": lambda folder: a_witness(folder).write_text("{}"),
    "CRLF": lambda folder: a_witness(folder).write_bytes(
        a_witness(folder).read_bytes().replace(b"\n", b"\r\n")
    ),
    "is missing": lambda folder: a_witness(folder).unlink(),
    "'notes.json' is not in the manifest": lambda folder: (folder / "notes.json").write_text("{}"),
    "'witnesses' is not in the manifest": link_out,
    "the digest does not match": forge,
    "newer than this": lambda folder: edit_manifest(folder, lambda m: m.update(format=2, novelty=1)),
    "does not stay inside": lambda folder: edit_manifest(
        folder, lambda m: m["files"].update({"../x": "0" * 64})
    ),
    "the counts": lambda folder: edit_manifest(folder, lambda m: m["counts"].update(findings=9)),
    "not valid": lambda folder: (folder / "manifest.json").write_text("{"),
    "nested too deeply": lambda folder: (folder / "manifest.json").write_text("[" * 100_000),
    "has no manifest.json": lambda folder: (folder / "manifest.json").unlink(),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_release_is_refused(folder, cause):
    DAMAGE[cause](folder)
    assert cause in refusal(folder)


def test_a_refused_or_broken_import_leaves_nothing(cli, folder, postgres_url, monkeypatch):
    database = migrated(postgres_url)

    def fail(*arguments):
        raise ConnectionError

    monkeypatch.setattr(importing, "note_history", fail)
    with pytest.raises(ConnectionError), open_release(folder) as release, database.begin() as session:
        import_release(session, release)
    max(folder.glob("witnesses/*/*.json")).unlink()
    cli("corpus", "import", folder, env={"COUNTERFARM_DATABASE_URL": postgres_url}, status=2)

    with database.begin() as session:
        for table in (Release, ReleaseBlob, Finding):
            assert session.scalar(select(func.count()).select_from(table)) == 0


@pytest.mark.parametrize(
    ("name", "kind", "cause"),
    [
        ("../escaped", tarfile.REGTYPE, "leaves the archive"),
        ("{tmp}/escaped", tarfile.REGTYPE, "leaves the archive"),
        ("release/link", tarfile.SYMTYPE, "is a link"),
        ("release/manifest.json", tarfile.REGTYPE, "twice"),
    ],
)
def test_a_member_that_no_release_has_is_refused(folder, tmp_path, name, kind, cause):
    with tarfile.open(tmp_path / "bad.tar.gz", "w:gz") as archive:
        archive.add(folder, "release")
        member = tarfile.TarInfo(name.format(tmp=tmp_path))
        member.type, member.linkname = kind, str(tmp_path)
        archive.addfile(member, io.BytesIO())
    assert cause in refusal(tmp_path / "bad.tar.gz")
    assert not (tmp_path / "escaped").exists()


def test_archives_that_are_cut_swollen_or_no_archives_are_refused(session, tmp_path):
    path = tmp_path / "archive"
    whole = b"".join(archive_chunks(StoredRelease(session, 1)))
    for data in (whole[:-4], whole[: len(whole) // 2], b"", b"PK", os.urandom(2000)):
        path.write_bytes(data)
        assert "cannot be read as a tar or zip archive" in refusal(path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(9):
            archive.writestr(f"zeros-{number}", bytes(8 << 20))
    assert "times its size" in refusal(path)


def test_filters_leave_no_trace_of_other_systems(session):
    release = make_release(session, Selection(targets=("SQLite",)))
    everything = release.manifest_bytes + b"".join(data for _, data in release.files())
    assert b"mutant" not in everything
    assert [coverage.engine for coverage in release.coverage()] == ["sqlite"]

    def engines(**filters):
        return sorted(finding.engine for finding in make_release(session, Selection(**filters)).findings())

    assert engines(targets=("mutant",)) == [UPSERTS, "mutant:real-division"]
    assert engines(targets=("sqlite@3.41.0.0", UPSERTS), states=("open",)) == [UPSERTS]
    assert engines(targets=("sqlite@3.55.0.0", "turso")) == []
    assert engines(states=("Accepted",), contracts=("script",)) == ["sqlite"]
    for mistyped in ({"targets": ("sqlte",)}, {"states": ("opne",)}, {"contracts": ("scrpt",)}):
        with pytest.raises(InputError, match="Did you mean"):
            engines(**mistyped)


def test_a_release_stays_as_it_was_while_the_farm_moves_on(session, folder):
    before = files_of(folder)
    old = division()
    reworded = replace(old.contract, version=2, invariant="Reworded.")
    file_witness(
        session, replace(old, contract=reworded, fingerprint=replace(old.fingerprint, variant="1" * 12))
    )
    triage.mark(session, lost_upsert().fingerprint.identity, FindingState.FIXED)
    first, second = StoredRelease(session, 1), make_release(session, Selection(targets=("mutant",)))

    changes = compare(first, second)
    assert [entry.engine for entry in changes.filtered_out] == ["sqlite"]
    assert sorted(entry.changes for entry in changes.changed) == [("1 variant added",), ("open → fixed",)]
    assert [form.version for form in changes.contracts_added] == [2]
    assert [contract.version for contract in second.contracts()] == [1, 2]
    assert compare(first, first).empty

    (folder / ".git").mkdir()
    write_release_folder(second, folder)
    with open_release(folder) as release:
        assert release.sha256 == second.sha256
    write_release_folder(first, folder)
    assert files_of(folder) == before
    assert (folder / ".git").exists()


def test_export_does_not_overwrite_a_folder_of_other_files(session, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="no part of a release"):
        write_release_folder(StoredRelease(session, 1), tmp_path)
    assert files_of(tmp_path) == {"notes.txt": b"mine"}


def test_an_import_keeps_this_farms_numbers_and_decisions(folder, postgres_url):
    with migrated(postgres_url).begin() as session, open_release(folder) as release:
        finding = file_witness(session, right_join()).finding
        triage.mark(session, finding.id, FindingState.REJECTED, reason="we mean it so")
        make_release(session, Selection())

        assert import_release(session, release) == (2, False, 2)
        assert session.get(Finding, finding.id).state is FindingState.REJECTED
        assert StoredRelease(session, 2).sha256 == release.sha256


def test_known_folder_follows_merges_and_fixes(session, tmp_path):
    bundle = division()
    twin = replace(bundle, fingerprint=replace(bundle.fingerprint, identity="a" * 12))
    file_witness(session, replace(twin, contract=replace(bundle.contract, version=2)))
    triage.merge(session, bundle.fingerprint.identity, ["a" * 12])
    triage.mark(session, lost_upsert().fingerprint.identity, FindingState.FIXED)
    (tmp_path / "README.md").write_text("ours")

    assert write_known(session, tmp_path, Selection()) == 3
    assert write_known(session, tmp_path, Selection(targets=("mutant",))) == 2
    known = read_known(tmp_path)

    assert known.finding_of(twin).id == bundle.fingerprint.identity
    assert known.novelty(lost_upsert()) is Novelty.REGRESSED
    assert known.novelty(right_join()) is Novelty.NEW
    assert (tmp_path / "README.md").exists()


def test_check_fails_only_for_what_is_not_known(cli, folder, tmp_path):
    check = ("corpus", "check", folder, "--target", UPSERTS)
    first = cli(*check, "--junit", "report.xml", "--out", "known", status=1)
    assert "Witnesses: 1 failed, 2 passed." in first.stdout
    [failure] = ElementTree.parse(tmp_path / "report.xml").iter("failure")
    assert "DO UPDATE" in failure.text

    second = cli(*check, "--known", "known", "--json", status=0).json
    assert (second["verdict"], second["known"], second["passed"]) == ("no_witness", 1, 2)

    shutil.copytree(folder, tmp_path / "fixed")
    record = tmp_path / f"fixed/findings/{lost_upsert().fingerprint.identity}.json"
    record.write_text(record.read_text().replace('"open"', '"Fixed"'))
    report = ElementTree.fromstring(cli(*check, "--known", "fixed", "--format", "junit", status=1).stdout)
    assert [failure.get("message") for failure in report.iter("failure")] == [
        "listed as fixed, and back again"
    ]


def test_check_passes_on_a_good_target_and_is_inconclusive_when_nothing_fits(cli, folder):
    pin = hashlib.sha256((folder / "manifest.json").read_bytes()).hexdigest()
    passed = cli("corpus", "check", folder, "--target", "sqlite", "--sha256", pin, "--json", status=0).json
    assert passed["passed"] == 3
    skipped = cli("corpus", "check", folder, "--target", "duckdb@2.0.1", status=3)
    assert "skipped 3: the script is not in the dialect of duckdb" in skipped.stdout
    assert "unknown target" in cli("corpus", "check", folder, "--target", "sqlte", status=2).stderr


def test_a_witness_of_an_engine_against_itself_is_checked_with_the_target_on_both_sides(session):
    # Here the recorded reference is the side that is wrong, so a fixed target must not be held to it.
    bundle = right_join()
    sides = {
        "reference": bundle.target,
        "target": replace(bundle.target, spec="sqlite@3.41.0.0?scan=reversed"),
    }
    file_witness(
        session, replace(bundle, **sides, fingerprint=replace(bundle.fingerprint, identity="b" * 12))
    )
    release = make_release(session, Selection(targets=("sqlite",), states=("open",)))
    with ExitStack() as stack:
        [checked] = ReleaseCheck(stack, "sqlite", None, None).findings(release)
    assert checked.gravest.result is CheckResult.PASSED
