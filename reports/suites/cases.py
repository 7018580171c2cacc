"""The tests of a suite, and the witnesses that did not become one."""

import re

from msgspec import Struct

from ...engine.model.bundle import Bundle
from ...hunting.known import FindingRecord, VariantRecord

_LONGEST_FOLDER_NAME = 60


class SuiteCase(Struct, frozen=True):
    """One witness of a finding, which is to become one test."""

    finding: FindingRecord
    variant: VariantRecord
    bundle: Bundle
    expected_failure: str = ""  # Why the test is expected to fail, or "" if it must pass.
    fails: bool | None = None  # On the suite's target, if it has one.

    @property
    def name(self) -> str:
        return f"{self.finding.id}_{self.variant.witness}"

    @property
    def folder(self) -> str:
        """The folder of its engine. Each engine has one, because its tests need that engine's package."""
        words = re.findall(r"[a-z0-9]+", self.bundle.target.engine.lower())
        return "-".join(words)[:_LONGEST_FOLDER_NAME] or "engine"


class WitnessEntry(Struct, frozen=True, kw_only=True):
    """What became of one witness. It has a `reason` if it was left out. A template's test has no `file`."""

    finding: str
    witness: str
    engine: str  # In which it was found.
    title: str
    file: str = ""
    expected_failure: bool = False
    fails: bool | None = None
    reason: str = ""


class Suite:
    """The list of what a suite holds and lacks, which grows while its files are written."""

    def __init__(self) -> None:
        self.tests: list[WitnessEntry] = []
        self.left_out: list[WitnessEntry] = []

    def add(self, case: SuiteCase, file: str) -> None:
        marked = bool(case.expected_failure)
        self.tests.append(_entry(case.finding, case.variant, case.fails, file=file, expected_failure=marked))

    def leave_out(
        self, finding: FindingRecord, variant: VariantRecord, reason: str, *, fails: bool | None = None
    ) -> None:
        self.left_out.append(_entry(finding, variant, fails, reason=reason))


def _entry(
    finding: FindingRecord,
    variant: VariantRecord,
    fails: bool | None,
    *,
    file: str = "",
    expected_failure: bool = False,
    reason: str = "",
) -> WitnessEntry:
    return WitnessEntry(
        finding=finding.id,
        witness=variant.witness,
        engine=finding.engine,
        title=variant.title,
        file=file,
        expected_failure=expected_failure,
        fails=fails,
        reason=reason,
    )
