"""The server-rendered pages, a module for each section."""

from . import account, campaigns, findings, overview, releases, search

BLUEPRINTS = [module.blueprint for module in (account, campaigns, findings, overview, releases, search)]
