"""A route is declared once, as a typed function. Its checks and its OpenAPI entry come from the types."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
from flask import Blueprint, Response, request

from ..incoming import Nothing, from_fields, from_json

F = TypeVar("F", bound=Callable[..., Any])

PREFIX = "/api/v1"
JSON = "application/json"

blueprint = Blueprint("api", __name__, url_prefix=PREFIX)


@dataclass(frozen=True)
class ApiRoute:
    """A route of the API.

    `view` takes the path's parts by name, and may take a `query` or a `body` struct.
    """

    method: str
    path: str
    view: Callable[..., Any]
    status: int
    media_type: str

    def shape(self, name: str) -> Any:
        """Return the type of the view's parameter of this name, or of its "return"."""
        return inspect.get_annotations(self.view).get(name)

    def answer(self, **arguments: Any) -> Response:
        given = {
            "query": from_fields(self.shape("query") or Nothing, request.args),
            "body": from_json(self.shape("body") or Nothing),
        }
        arguments |= {name: value for name, value in given.items() if self.shape(name)}
        result = self.view(**arguments)
        if isinstance(result, Response):
            return result
        return Response(msgspec.json.encode(result), self.status, mimetype=JSON)


ROUTES: list[ApiRoute] = []


def route(method: str, path: str, *, status: int = 200, media_type: str = JSON) -> Callable[[F], F]:
    """Return a decorator that adds a view to the API. The view's docstring is its public description."""

    def register(view: F) -> F:
        ROUTES.append(ApiRoute(method, path, view, status, media_type))
        blueprint.add_url_rule(path, view.__name__, ROUTES[-1].answer, methods=[method])
        return view

    return register
