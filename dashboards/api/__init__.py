"""The versioned JSON API. Importing a module of routes registers them."""

from . import campaigns, downloads, openapi, resources
from .routing import blueprint

__all__ = ["blueprint", "campaigns", "downloads", "openapi", "resources"]
