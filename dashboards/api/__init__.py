"""The versioned JSON API. Importing a module of routes registers them."""

from . import downloads, openapi, resources
from .routing import blueprint

__all__ = ["blueprint", "downloads", "openapi", "resources"]
