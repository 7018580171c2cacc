"""A hunt as the gate of a pull request, in a project that has open bugs."""

import json

import msgspec
import pytest

from counterfarm.engine.errors import InputError
from counterfarm.engine.loading.bundle_file import read_bundle
from counterfarm.hunting.differences import read_differences
from counterfarm.hunting.known import record_of

OLD, BOTH = "mutant:lost-upsert", "mutant:lost-upsert+stale-cache"
STALE = "A repeated query is stale after UPDATE"


def hunt(cli, target, *more, status, seeds="0..30"):
    return cli(
        "hunt", "--target", target, "--contract", "crud", "--seeds", seeds, "--json", *more, status=status
    ).json


def titles(findings):
    return [finding["title"] for finding in findings]


@pytest.fixture
def known(cli, tmp_path):
    hunt(cli, OLD, "--out", tmp_path / "known", status=1, seeds="1000..1005")
    return tmp_path / "known"


def test_only_what_passes_on_base_fails_the_gate(cli):
    unchanged = hunt(cli, OLD, "--base", OLD, status=0)
    assert unchanged["findings"] == []
    assert unchanged["on_base"] > 0
    assert titles(hunt(cli, BOTH, "--base", OLD, status=1)["findings"]) == [STALE]


def test_only_what_the_folder_lacks_fails_the_gate(cli, known):
    unchanged = hunt(cli, OLD, "--known", known, status=0)
    assert (len(unchanged["findings"]), len(unchanged["known"])) == (0, 1)
    changed = hunt(cli, BOTH, "--known", known, status=1)
    assert (titles(changed["findings"]), titles(changed["known"])) == ([STALE], titles(unchanged["known"]))


def test_a_fixed_finding_that_is_back_fails_the_gate_even_if_the_search_misses_it(cli, known):
    record = msgspec.to_builtins(record_of(read_bundle(next(known.glob("*.json")))))
    (known / "findings").mkdir()
    (known / "findings" / "fixed.json").write_text(json.dumps(record | {"state": "fixed"}))
    arguments = ("hunt", "--contract", "dates", "--seeds", "0..1", "--known", known, "--json", "--target")
    [finding] = cli(*arguments, OLD, status=1).json["findings"]
    assert finding["regressed"]
    cli(*arguments, "sqlite", status=0)


def test_a_known_finding_names_the_one_that_it_was_merged_into(cli, known):
    record = msgspec.to_builtins(record_of(read_bundle(next(known.glob("*.json")))))
    (known / "findings").mkdir()
    (known / "findings" / "merged.json").write_text(json.dumps(record | {"id": "0123456789ab"}))
    arguments = ("hunt", "--contract", "dates", "--seeds", "0..1", "--known", known, "--target", OLD)
    assert "recorded as: 0123456789ab" in cli(*arguments, status=0).stdout


def test_an_intended_difference_is_counted_and_hides_nothing_else(cli, tmp_path):
    file = tmp_path / "ours.yaml"
    file.write_text(
        "differences:\n  - name: first-wins\n    reason: We keep the old row.\n    needs: [do_update]\n"
    )
    result = hunt(cli, BOTH, "--differences", file, status=1)
    assert titles(result["findings"]) == [STALE]
    assert [it["name"] for it in result["declared"]] == ["first-wins"]


@pytest.mark.parametrize(
    ("more", "complaint"), [("", "hide every finding"), (", message: '('", "regular expression")]
)
def test_a_declaration_that_cannot_work_is_refused(tmp_path, more, complaint):
    (tmp_path / "ours.yaml").write_text(f"differences:\n  - {{name: a, reason: b{more}}}\n")
    with pytest.raises(InputError, match=rf"ours.yaml:2: .*{complaint}"):
        read_differences(tmp_path / "ours.yaml")
