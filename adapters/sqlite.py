"""SQLite, through a release of apsw."""

from importlib.metadata import version

from ..engine.observation import Observation
from ..engine.system import System, SystemInfo
from ..engine.trace import Plan
from .child import Launch
from .environment import bare_environment
from .error_classes import SQLITE, classifier
from .hosts.sqlite_driver import Driver
from .protocol import observe
from .spec import Spec
from .sql import HostedSqlEngine, SqlEngine, python_host


def _info(spec: Spec, library: str) -> SystemInfo:
    return SystemInfo("sqlite", spec.version, str(spec), f"sqlite {library}")


class SQLite(HostedSqlEngine):
    def __init__(self, spec: Spec, slot: int) -> None:
        self.start(spec, slot, Launch(python_host("sqlite_driver"), bare_environment()))
        self.info = _info(spec, self.supervisor.greeting.version)
        self.abilities = self.promised()

    @classmethod
    def pin(cls, spec: Spec) -> Spec:
        return spec.at(spec.version or version("apsw"))

    @classmethod
    def open(cls, spec: Spec, slot: int, *, in_process: bool) -> System:
        return LocalSQLite(spec, slot) if in_process and "storage" not in spec.options else cls(spec, slot)


class LocalSQLite(SqlEngine):
    """The pinned release, in this process."""

    def __init__(self, spec: Spec, slot: int) -> None:
        self._driver = Driver({"options": spec.options})
        self._classify = classifier(SQLITE)
        self.info = _info(spec, self._driver.describe()["version"])
        self.abilities = self.promised()

    def run(self, plan: Plan) -> list[Observation]:
        return observe(list(self._driver.run(self.request(plan))), self._classify)
