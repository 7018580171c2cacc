"""What an exported test needs to drive a shared library or a shell, which have no package to import."""

import ast
import shlex

from msgspec import Struct

from ....adapters.registry.entry import Native
from ....adapters.sql.base import HOSTS
from ....adapters.sql.native_statements import reason_to_withhold
from ..sql_statements import SqlWitness
from ..witness_text import InexpressibleError


class CopiedDriver(Struct, frozen=True):
    """The hunt's own connection code, as parts of a test file."""

    code: list[str] = []
    modules: list[str] = []  # What it imports whole.
    imports: list[str] = []  # Its `from` lines.
    command: str = ""  # Runs the test on the build that gave the witness.


def copied_driver(witness: SqlWitness, native: Native | None) -> CopiedDriver:
    """Return the code that drives the build. A variable gives its path: a bundle may not choose code."""
    if native is None:
        return CopiedDriver()
    for statement in (*(it.text for it in (*witness.settings, *witness.setup)), witness.last):
        if reason := reason_to_withhold(statement, shell=native.is_shell):
            raise InexpressibleError(f"one of its statements is never sent, since {reason}")
    source = (HOSTS / f"{native.connection}.py").read_text(encoding="utf-8")
    imports = [it for it in ast.parse(source).body if isinstance(it, ast.Import | ast.ImportFrom)]
    body = "\n".join(source.splitlines()[imports[-1].end_lineno :]).strip()
    constants = "\n".join([f'BUILD = os.environ["{native.variable}"]', *native.constants])
    return CopiedDriver(
        [constants, body],
        [name.name for it in imports if isinstance(it, ast.Import) for name in it.names],
        [ast.unparse(it) for it in imports if isinstance(it, ast.ImportFrom)],
        f"{native.variable}={shlex.quote(witness.spec.address)} pytest",
    )
