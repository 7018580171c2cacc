import json

import pytest
from msgspec import to_builtins
from msgspec.structs import replace
from script_witnesses import division, lost_upsert

from counterfarm.engine.errors import InputError
from counterfarm.engine.search.report import Report
from counterfarm.hunting.known import Novelty, read_known, record_of
from counterfarm.hunting.known_replay import replay_known
from counterfarm.hunting.sides import open_pair
from counterfarm.hunting.store import WitnessFolder


def write_record(folder, bundle, **changes):
    path = folder / "findings" / f"{bundle.fingerprint.identity}.json"
    path.parent.mkdir(exist_ok=True)
    text = json.dumps(to_builtins(record_of(bundle)) | changes, indent=2)
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))


def test_bare_bundles_are_open_findings(tmp_path):
    WitnessFolder(tmp_path).write(division(), "variants/any-name")
    known = read_known(tmp_path)
    sibling = replace(division(), fingerprint=replace(division().fingerprint, variant="0" * 12))

    novelties = [known.novelty(bundle) for bundle in (division(), sibling, lost_upsert())]
    assert novelties == [Novelty.KNOWN, Novelty.NEW_VARIANT, Novelty.NEW]
    assert [novelty.fails for novelty in novelties] == [False, False, True]


def test_a_fixed_finding_fails_and_is_not_steered_around(tmp_path):
    for bundle, state in ((division(), "Fixed"), (lost_upsert(), "rejected")):
        WitnessFolder(tmp_path).write(bundle, bundle.id)
        write_record(tmp_path, bundle, state=state)
    known = read_known(tmp_path)

    assert known.novelty(division()) is Novelty.REGRESSED
    assert known.novelty(lost_upsert()) is Novelty.KNOWN


def test_mistakes_are_named(tmp_path):
    assert read_known(tmp_path).novelty(division()) is Novelty.NEW
    with pytest.raises(InputError, match="no such folder"):
        read_known(tmp_path / "typo")
    write_record(tmp_path, division(), state="mended")
    with pytest.raises(InputError, match=r"\.json:8: state: .*mended"):
        read_known(tmp_path)
    write_record(tmp_path, division(), format=2)
    with pytest.raises(InputError, match="newer Counterfarm"):
        read_known(tmp_path)


@pytest.mark.parametrize("states", [("fixed", "open"), ("open", "fixed")])
def test_findings_of_an_earlier_recipe_that_now_share_an_identity_stay_known(tmp_path, states):
    for digit, state in zip("12", states, strict=True):
        mark = replace(division().fingerprint, recipe=0, identity=digit * 12, variant=digit * 12)
        old = replace(division(), fingerprint=mark, target=replace(division().target, version=digit))
        WitnessFolder(tmp_path).write(old, digit)
        write_record(tmp_path, old, state=state)
    known = read_known(tmp_path)
    assert known.novelty(division()) is Novelty.NEW
    with open_pair("sqlite", division().target.spec) as pair:
        assert replay_known(pair, known, Report())
    assert (known.novelty(division()), known.finding_of(division()).state) == (Novelty.KNOWN, "open")
