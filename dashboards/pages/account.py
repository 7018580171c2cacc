"""Signing in with the farm's token, and out again."""

import re

from flask import Blueprint, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from ...engine.errors import InputError
from .. import sign_ins
from ..access import current_access
from ..incoming import farm

blueprint = Blueprint("account", __name__)

# A path on this site. Browsers read "//host" and "/\host" as another site.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")


def _end_sign_in() -> None:
    sign_ins.end(farm(), session.get("sign_in", ""))
    session.clear()


@blueprint.route("/sign-in", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    if not current_access().token:
        return redirect(url_for("overview.home"))
    if request.method != "POST":
        return render_template("sign_in.html")
    if not current_access().matches(request.form.get("token", "").strip()):
        g.refusal = "That is not this farm's token."
        return render_template("sign_in.html"), 403
    try:
        secret = sign_ins.begin(farm(), request.form.get("name", ""))
    except InputError as error:
        g.refusal = str(error)
        return render_template("sign_in.html"), 400
    _end_sign_in()
    session["sign_in"] = secret
    wanted = request.form.get("next", "")
    return redirect(wanted if _LOCAL_PATH.fullmatch(wanted) else url_for("overview.home"), 303)


@blueprint.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    _end_sign_in()
    return redirect(url_for("overview.home"), 303)
