"""A Postgres schema for one instance of the user's system alone."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlencode

from ...engine.errors import InputError

PRIVATE_SERVER = "postgres"


def variable(name: str, option: str) -> str:
    """Options name the variable that holds a secret, so that the secret reaches no bundle."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise InputError(f"{option} takes the name of an environment variable, not its value.")
    if not os.environ.get(name):
        raise InputError(f"{option}: the variable {name} is not set in the environment.")
    return os.environ[name]


@contextmanager
def scratch_url(server: str) -> Iterator[str]:
    """A URL whose connections see an empty schema, which is dropped afterwards."""
    from ...toolbox.servers import Postgres
    from ..scratch_schema import ScratchSchema

    with ExitStack() as stack:
        url = stack.enter_context(Postgres()).url if server == PRIVATE_SERVER else variable(server, "scratch")
        if "://" not in url:
            raise InputError(f"scratch: {server} must hold a URL, as postgresql://user@host/database.")
        name = stack.enter_context(closing(ScratchSchema(url, f"scratch={server}"))).name
        options = urlencode({"application_name": name, "options": f"-csearch_path={name}"})
        yield f"{url}{'&' if '?' in url else '?'}{options}"
