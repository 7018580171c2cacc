"""Who a command's change to a finding is recorded for."""

import getpass
from contextlib import suppress


def current_author() -> str:
    with suppress(OSError, KeyError):  # A container's user may have no name.
        return getpass.getuser()
    return ""
