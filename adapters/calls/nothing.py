"""`none`: the reference of a hunt that checks a contract's invariants alone."""

from ...engine.calls.checker import NO_OPINION
from ...engine.errors import InputError
from ...engine.observation import Observation
from ...engine.system import SystemInfo
from ...engine.trace import Plan
from ..spec import Spec
from .base import CallsAdapter


class NoReference(CallsAdapter):
    def __init__(self, spec: Spec, slot: int) -> None:
        if spec.version or spec.path:
            raise InputError(f"{spec}: write none, with no version.")
        self.info = SystemInfo("none", "", "none", "the contract")

    def run(self, plan: Plan) -> list[Observation]:
        return [NO_OPINION] * len(plan.steps)
