"""Decides which witnesses of a release become tests, and which of those are expected to fail."""

from collections.abc import Iterable, Iterator

from ...hunting.known import FindingRecord
from ...reports.suites.cases import Suite, SuiteCase
from .checking import REJECTED, CheckedFinding, CheckResult
from .contents import Contents

COULD_NOT_RUN = "it could not be run"
_DECLINED = "the target declines its last step, so there is no answer to test"
_WITHOUT_A_TEST = {"rejected": REJECTED, "flaky": "it is flaky, so its test would pass or fail by chance"}


def _is_planted(engine: str) -> bool:
    """Tell whether an engine is a mutant, whose tests run on real SQLite and so pass."""
    return engine.partition(":")[0] == "mutant"


def _mark(finding: FindingRecord) -> str:
    return f"Finding {finding.id} is {finding.state}. {finding.link}".strip()


def recorded_cases(release: Contents, findings: Iterable[FindingRecord], suite: Suite) -> Iterator[SuiteCase]:
    """Yield each witness as the release holds it. It is expected to fail unless its finding is fixed."""
    for finding in findings:
        passes = finding.state == "fixed" or _is_planted(finding.engine)
        for variant in finding.variants:
            if reason := _WITHOUT_A_TEST.get(finding.state):
                suite.leave_out(finding, variant, reason)
            else:
                bundle = release.witness(finding, variant)
                yield SuiteCase(finding, variant, bundle, "" if passes else _mark(finding))


def replayed_cases(checked: Iterable[CheckedFinding], suite: Suite) -> Iterator[SuiteCase]:
    """Yield each witness as a check's target received it. It is expected to fail if it failed there.

    A finding that the release has as fixed in that very engine is never expected to fail.
    """
    for each in checked:
        finding = each.finding
        for variant, witness in zip(finding.variants, each.witnesses, strict=True):
            fails = {CheckResult.FAILED: True, CheckResult.PASSED: False}.get(witness.result)
            if witness.result is CheckResult.INCONCLUSIVE:
                suite.leave_out(finding, variant, f"{COULD_NOT_RUN}: {witness.reason}")
            elif fails is None or finding.state in _WITHOUT_A_TEST:
                reason = _WITHOUT_A_TEST.get(finding.state, witness.reason)
                suite.leave_out(finding, variant, reason, fails=fails)
            elif (bundle := each.restated[witness.id]) is None:
                suite.leave_out(finding, variant, _DECLINED, fails=fails)
            else:
                if not fails or _is_planted(bundle.target.engine):
                    mark = ""
                elif bundle.target.engine == finding.engine:
                    mark = "" if finding.state == "fixed" else _mark(finding)
                else:
                    mark = f"Finding {finding.id} of {finding.engine} fails on {bundle.target.label} too."
                yield SuiteCase(finding, variant, bundle, mark, fails)
