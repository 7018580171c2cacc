import pytest
from folders import STORED
from msgspec.structs import replace

from counterfarm.engine.compare.severity import Severity, severity_of
from counterfarm.engine.loading.bundle_file import read_bundle
from counterfarm.engine.loading.catalog import find_contract
from counterfarm.engine.model.observation import ErrorClass, Kind, Observation, Outcome

BUNDLE = read_bundle(STORED / "script-1.json")


def rows(*values):
    return Observation(Outcome.ROWS, [[value] for value in values])


def error(name):
    return Observation(Outcome.ERROR, error=name)


def showing(kind, expected, actual, contract=BUNDLE.contract):
    mismatch = replace(BUNDLE.mismatch, kind=kind, expected=expected, actual=actual)
    return replace(BUNDLE, mismatch=mismatch, contract=contract)


@pytest.mark.parametrize(
    ("kind", "expected", "actual", "severity"),
    [
        (Kind.STATE_DIVERGENCE, rows(1), rows(), "data"),
        (Kind.STATE_DIVERGENCE, rows("007"), rows(7), "data"),
        (Kind.STATE_DIVERGENCE, rows(1), rows(1.0), "form"),
        (Kind.ERROR_ASYMMETRY, error(ErrorClass.CONSTRAINT), rows(), "data"),
        (Kind.ERROR_ASYMMETRY, rows(), error(ErrorClass.CONSTRAINT), "error"),
        (Kind.ERROR_ASYMMETRY, error(ErrorClass.OVERFLOW), rows(1), "error"),
        (Kind.MISSING_ROWS, rows(1), rows(), "wrong_result"),
        (Kind.UNEXPECTED_ROWS, rows(), rows(1), "wrong_result"),
        (Kind.ORDERING_DRIFT, rows(1, 2), rows(2, 1), "wrong_result"),
        (Kind.VALUE_DRIFT, rows(1), rows(1.5), "wrong_result"),
        (Kind.VALUE_DRIFT, rows(None), rows(0), "wrong_result"),
        (Kind.VALUE_DRIFT, rows(2**53 + 1), rows(float(2**53)), "wrong_result"),
        (Kind.VALUE_DRIFT, rows(1), rows(1.0), "form"),
        (Kind.VALUE_DRIFT, rows("1.0e+20"), rows("1e20"), "form"),
        (Kind.VALUE_DRIFT, rows("Inf"), rows("Infinity"), "form"),
        *((Kind.VALUE_DRIFT, rows("10"), rows(text), "wrong_result") for text in (" 10", "010", "1_0", "१०")),
        (Kind.VALUE_DRIFT, rows(b"a"), rows("a"), "form"),
        (
            Kind.VALUE_DRIFT,
            Observation(Outcome.VALUE, value={"a": [1]}),
            Observation(Outcome.VALUE, value={"a": [2]}),
            "wrong_result",
        ),
        (Kind.CRASH, rows(1), Observation(Outcome.CRASH), "crash"),
        (Kind.HANG, rows(1), Observation(Outcome.HANG), "crash"),
    ],
)
def test_a_witness_has_the_severity_of_its_harm(kind, expected, actual, severity):
    assert severity_of(showing(kind, expected, actual)) == severity


def test_rows_that_sync_rules_should_withhold_are_the_gravest():
    copy = replace(find_contract("sync-rules"), name="our-rules")
    namesake = replace(find_contract("queries"), name="sync-rules")
    assert severity_of(showing(Kind.UNEXPECTED_ROWS, rows(), rows(1), copy)) is Severity.DATA
    assert severity_of(showing(Kind.MISSING_ROWS, rows(1), rows(), copy)) is Severity.WRONG_RESULT
    assert severity_of(showing(Kind.UNEXPECTED_ROWS, rows(), rows(1), namesake)) is Severity.WRONG_RESULT


def test_ranks_put_the_gravest_first():
    in_order = sorted(sorted(Severity), key=lambda severity: severity.rank)
    assert in_order == ["data", "wrong_result", "crash", "error", "form"]
