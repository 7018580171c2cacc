"""The versioned JSON API. Importing a module of routes registers them."""

from . import campaigns, downloads, issues, openapi, resources
from .routing import blueprint

__all__ = ["blueprint", "campaigns", "downloads", "issues", "openapi", "resources"]
