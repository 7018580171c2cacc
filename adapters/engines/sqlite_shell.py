"""Any command-line shell that behaves like `sqlite3`."""

from msgspec.structs import replace

from ..registry.entry import Native, Snippet
from .sqlite_lib import ENGINE as LIBRARY

ENGINE = replace(
    LIBRARY,
    class_path="sql.native_adapters:Shell",
    example="sqlite-shell:./engine",
    summary="A command-line shell that behaves like sqlite3",
    snippet=Snippet(
        module="subprocess",
        connect=(
            "# A shell that hangs is killed just before this process is, or it would be left running.",
            "db = Connection(ADDRESS, BUILD, SECONDS - 1)",
            'db.remember("\\n".join(SENT))',
        ),
        error="StatementError",
        fetch=("SENT.append(sql)", "return db.run(sql, MOST_ROWS)"),
        native=Native(
            connection="sqlite_shell", variable="SQLITE_SHELL", constants=("SENT = []",), is_shell=True
        ),
    ),
)
