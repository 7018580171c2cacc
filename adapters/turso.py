"""Turso, through a release of pyturso."""

from ..engine.observation import ErrorClass
from .error_classes import DECLINED
from .releases import Package, PublishedEngine
from .spec import Spec

PACKAGE = Package("pyturso", "turso", oldest="0.3.2", driver="turso_driver")


class Turso(PublishedEngine):
    package = PACKAGE
    rules = (
        *DECLINED,
        (None, r"JOIN requires an equality condition|No columns found to NATURAL join on"),
        # Its STRICT tables check the types in a CHECK when they are declared.
        (None, r"(type mismatch|cannot determine type of expression) in CHECK"),
        (ErrorClass.DATA, r"labels must be TEXT"),
        # A trigger's RAISE arrives as its bare text, and 0.3 has no classes of exception.
        (ErrorClass.CONSTRAINT, r"Error: (refused$|Constraint: )"),
        (ErrorClass.INVALID, r"Error: ParseError: (?!.*(JSON|overflow|ESCAPE))(?!no such (function|module))"),
    )
    quick = True

    def __init__(self, spec: Spec, slot: int) -> None:
        release = PACKAGE.release(spec)
        if spec.options.get("storage") != "file":
            self.lacks = frozenset({"reopen"})
        self.info = release.info
        self.start(spec, slot, release.launch)
        self.abilities = self.probed()
