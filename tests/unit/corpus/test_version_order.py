"""Which of an engine's versions comes after which."""

from datetime import datetime

import pytest

from counterfarm.corpus.tables import RunTarget, VersionResult
from counterfarm.corpus.versions import follows, in_order


@pytest.mark.parametrize(
    ("ours", "theirs", "later"),
    [
        ("0.10.0", "0.9.1", True),
        ("0.9.1", "0.9.1", False),
        ("123456789012", "1.0", False),  # A commit that is all digits.
        ("123456789012", "abcdef012345", True),
    ],
)
def test_a_version_follows_lower_numbers_and_its_ancestors(ours, theirs, later):
    assert follows(RunTarget(version=ours, ancestors=["abcdef012345"]), theirs) is later


def test_numbered_versions_come_before_builds():
    tried = ["fedcba987654", "0.10.0", "abcdef012345", "0.9.1"]
    results = [
        VersionResult(version=name, checked_at=datetime(2026, 1, day)) for day, name in enumerate(tried, 1)
    ]
    assert [each.version for each in in_order(results)] == ["0.9.1", "0.10.0", "fedcba987654", "abcdef012345"]


@pytest.mark.parametrize(("theirs", "later"), [("0.7.2", True), ("0.8.4", True), ("0.8.5", False)])
def test_a_commit_follows_the_releases_below_one_that_it_contains(theirs, later):
    assert follows(RunTarget(version="abcdef012345", ancestors=["0.8.4"]), theirs) is later
