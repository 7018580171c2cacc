"""A witness that another explains is a variant, in a hunt's folder and for `hunt --known`."""

import pytest
from msgspec.structs import replace
from stepped_farm import bug

from counterfarm.engine.model.cause import Cause
from counterfarm.engine.search.report import BestWitness, Report
from counterfarm.hunting.known import Novelty, read_known
from counterfarm.hunting.store import WitnessFolder


def witness(name, *needs):
    found = bug(name)
    return replace(found, fingerprint=replace(found.fingerprint, cause=Cause("wrong data", needs)))


def report_of(*bundles):
    return Report(witnesses={it.fingerprint.variant: BestWitness.of(it) for it in bundles})


PLAIN, ELABORATE = ("plain", "join"), ("elaborate", "join", "limit")


def test_a_saved_finding_becomes_a_variant_once_a_plainer_witness_explains_it(tmp_path):
    plain, elaborate, folder = witness(*PLAIN), witness(*ELABORATE), WitnessFolder(tmp_path)
    folder.save_best(report_of(elaborate))
    [(finding, paths)] = folder.save(report_of(elaborate, plain)).items()
    assert finding == plain.fingerprint.identity
    assert sorted(tmp_path.rglob("*.json")) == sorted(paths)
    assert [it.fingerprint.identity for it in read_known(tmp_path).bundles] == [finding] * 2


@pytest.mark.parametrize(
    ("listed", "found", "novelty"), [(PLAIN, ELABORATE, Novelty.NEW_VARIANT), (ELABORATE, PLAIN, Novelty.NEW)]
)
def test_a_known_bug_that_still_fails_covers_only_what_it_explains(tmp_path, listed, found, novelty):
    WitnessFolder(tmp_path).save(report_of(witness(*listed)))
    known = read_known(tmp_path)
    assert known.novelty(witness(*found)) is Novelty.NEW
    known.add_failing(witness(*listed), known.owner_of(witness(*listed)))
    assert known.novelty(witness(*found)) is novelty
