"""Reads every `COUNTERFARM_*` variable, once."""

import os
from functools import cache
from pathlib import Path

import platformdirs
from msgspec import Struct

from ..engine.errors import InputError

PREFIX = "COUNTERFARM_"
_ON = ("1", "true", "yes", "on")
_OFF = ("0", "false", "no", "off")


class Settings(Struct, frozen=True):
    """The values of the variables. `running.farm_urls` also finds the URLs of a running `up`."""

    home: Path
    cache: Path
    database_url: str | None
    broker_url: str | None
    public_url: str | None
    token: str | None
    public_read: bool
    offline: bool

    def page(self, path: str) -> str | None:
        """Return the address of a page of the dashboard, if the dashboard's is known."""
        return f"{self.public_url}/{path}" if self.public_url else None

    def __repr__(self) -> str:
        return f"Settings(home={self.home}, cache={self.cache})"  # The rest may hold passwords.


def _text(name: str) -> str | None:
    return os.environ.get(PREFIX + name, "").strip() or None


def _folder(name: str, default: Path) -> Path:
    return Path(_text(name) or default).expanduser().resolve()


def _switch(name: str) -> bool:
    word = _text(name) or "0"
    if word.lower() not in _ON + _OFF:
        raise InputError(f'{PREFIX}{name} must be 1 or 0, not "{word}".')
    return word.lower() in _ON


@cache
def settings() -> Settings:
    return Settings(
        home=_folder("HOME", platformdirs.user_data_path("counterfarm")),
        cache=_folder("CACHE", platformdirs.user_cache_path("counterfarm")),
        database_url=_text("DATABASE_URL"),
        broker_url=_text("BROKER_URL"),
        public_url=(_text("PUBLIC_URL") or "").rstrip("/") or None,
        token=_text("TOKEN"),
        public_read=_switch("PUBLIC_READ"),
        offline=_switch("OFFLINE"),
    )
