"""Working starts for the user's own adapter, which `counterfarm adapter new` copies."""

import re
from pathlib import Path

from msgspec import Struct

from ...engine.errors import InputError, did_you_mean


class Start(Struct, frozen=True):
    """`template` is a file in this folder. In `spec`, {path} is the written file and {module} its stem."""

    template: str
    spec: str
    summary: str


STARTS = {
    "sql": Start("sql.py.txt", "dbapi:{module}?dialect=sqlite", "an SQL engine that has no PEP 249 driver"),
}
DEFAULT_KIND = "sql"


def write_start(kind: str, place: Path) -> tuple[Path, str]:
    """The file written, and the spec that opens it from its own folder."""
    if kind not in STARTS:
        raise InputError(
            f'unknown kind "{kind}".{did_you_mean(kind, STARTS)} Choose from {", ".join(STARTS)}.'
        )
    start = STARTS[kind]
    suffix = Path(start.template.removesuffix(".txt")).suffix
    stem = (place.name or "my_adapter").removesuffix(suffix)
    if suffix == ".py":
        stem = stem.replace("-", "_")
    if not re.fullmatch(r"(?!\d)[\w-]+", stem):
        raise InputError(
            f"{place}: name the adapter with letters, digits and underscores, such as my_engine{suffix}."
        )
    path = place.parent / f"{stem}{suffix}"
    text = (Path(__file__).parent / start.template).read_text()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{path} exists already. Choose another name.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}.") from error
    if text.startswith("#!"):
        path.chmod(0o755)
    return path, start.spec.format(path=f"./{path.name}", module=stem)
