"""A refused form comes back with its reason, and with what was typed."""

from collections.abc import Callable

from flask import flash, g, redirect
from flask.typing import ResponseReturnValue

from ...engine.errors import InputError
from ..incoming import farm


def submit(change: Callable[[], str], again: Callable[[], str], done: str = "") -> ResponseReturnValue:
    """`change` returns the URL to go on to, and `again` renders the form's own page."""
    try:
        with farm().begin_nested():
            url = change()
    except InputError as error:
        g.refusal = str(error)
        return again(), 400
    if done:
        flash(done)
    return redirect(url, 303)
