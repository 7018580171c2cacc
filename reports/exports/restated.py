"""A witness as another engine, or another version, received it, so that its export can run there."""

from msgspec.structs import asdict, replace

from ...engine.model.bundle import BUNDLE_FORMAT, Bundle
from ...engine.model.observation import ErrorClass, Outcome
from ...engine.model.system import SystemInfo
from ...engine.run.replay import Replay


class Restated(Bundle, frozen=True, kw_only=True):
    """A bundle whose steps come from a replay of the witness `found`. It is only exported, and never stored.

    If the replay passed, the last step has the wrong answer of `found`, which a test must still tell from
    the right one.
    """

    found: Bundle
    passes: bool = False
    refuses: bool = False  # It passes by rejecting the last step, which is outside the SQL that it promises.

    @property
    def id(self) -> str:
        return self.found.id


def restate(found: Bundle, seen: Replay, reference: SystemInfo, target: SystemInfo) -> Restated | None:
    """Return a witness as the systems of a replay received it, or None if its last step was declined."""
    restated = Restated(**asdict(found), found=found, passes=seen.mismatch is None)
    restated = replace(restated, format=BUNDLE_FORMAT, reference=reference, target=target, setup=seen.setup)
    if seen.mismatch:
        return replace(restated, steps=seen.steps, mismatch=seen.mismatch)
    if found.trace.language == "calls":
        return restated  # Every system gets the same calls, and the ids in their answers belong to one run.
    *earlier, last = seen.steps[: found.mismatch.step + 1]
    if last.actual.outcome is Outcome.UNSUPPORTED:
        if last.actual.error != ErrorClass.INVALID:
            return None
        last = replace(last, expected=replace(last.actual, outcome=Outcome.ERROR))
        restated = replace(restated, refuses=True)
    steps = (*earlier, replace(last, actual=found.mismatch.actual))
    return replace(restated, steps=steps, mismatch=replace(found.mismatch, expected=last.expected))


def failing_form(bundle: Bundle) -> Bundle:
    """Return the bundle whose target gave the wrong answer."""
    return bundle.found if isinstance(bundle, Restated) and bundle.passes else bundle
