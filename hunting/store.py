"""Writes a hunt's witnesses into a folder: `<finding>.json`, and its other variants under `variants/`."""

import os
from pathlib import Path

from ..engine.bundle import Bundle, encode_bundle
from ..engine.errors import InputError
from ..engine.report import Report, Sighting


class Store:
    def __init__(self, folder: Path) -> None:
        """Checks the folder at once: learning after a long hunt that it cannot be written loses the hunt."""
        self.folder = folder
        self._written: dict[str, tuple[Bundle, Path]] = {}
        nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(f"{nearest}: not a folder that can be written to. Choose another with --out.")

    def write(self, bundle: Bundle, name: str) -> Path:
        path = self.folder / f"{name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.part")
        partial.write_bytes(encode_bundle(bundle))
        partial.replace(path)
        return path

    def _update(self, sighting: Sighting, name: str) -> Path:
        if name not in self._written or self._written[name][0] is not sighting.brief:
            self._written[name] = sighting.brief, self.write(sighting.bundle, name)
        return self._written[name][1]

    def save_best(self, report: Report) -> None:
        """Cheap enough to call as the hunt goes, so that even a killed one leaves its witnesses."""
        for identity, variants in report.findings().items():
            self._update(variants[0], identity)

    def save(self, report: Report) -> dict[str, list[Path]]:
        """The paths of each finding's variants, the best first."""
        return {
            identity: [
                self._update(best, identity),
                *(self._update(s, f"variants/{identity}-{s.brief.fingerprint.variant}") for s in others),
            ]
            for identity, (best, *others) in report.findings().items()
        }
