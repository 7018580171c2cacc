"""A release as something to read, wherever its files are kept. It holds one file in memory at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from ...engine.errors import InputError
from ...engine.files.documents import Document, read_text
from ...engine.loading.bundle_file import decode_bundle
from ...engine.model.bundle import Bundle
from ...engine.model.contract import Contract
from ...hunting.known import MAX_RECORD_BYTES, RECORD_FORMAT, RECORDS, FindingRecord, VariantRecord
from .manifest import (
    MANIFEST,
    Counts,
    Coverage,
    contract_path,
    decode,
    decode_manifest,
    finding_path,
    sha256_of,
    witness_path,
)


def record_beside(witness: Path) -> FindingRecord | None:
    """Return the finding of a bundle's file, if that lies in a folder with the layout of a release."""
    folder = witness.absolute().parent
    path = folder.parent.parent / finding_path(folder.name)
    if folder.parent.name != "witnesses" or not path.is_file():
        return None
    return Document(read_text(path, MAX_RECORD_BYTES), str(path)).convert_format(FindingRecord, RECORD_FORMAT)


class Contents(ABC):
    """The files of a release. Each is checked against its hash in the manifest when it is read."""

    def __init__(self, name: str, manifest_bytes: bytes) -> None:
        self.name = name  # For messages: its path, or "release 3".
        self.manifest_bytes = manifest_bytes
        self.manifest = decode_manifest(manifest_bytes, f"{name}: {MANIFEST}")
        self.sha256 = sha256_of(manifest_bytes)

    @abstractmethod
    def _fetch(self, path: str) -> bytes: ...

    def _checked(self, path: str, data: bytes) -> bytes:
        wanted = self.manifest.files[path]
        if sha256_of(data) == wanted:
            return data
        converted = sha256_of(data.replace(b"\r\n", b"\n")) == wanted
        cause = "its line endings have been converted to CRLF" if converted else "it has been changed"
        raise InputError(f"{self.name}: {path} does not match its hash in the manifest: {cause}.")

    def read(self, path: str) -> bytes:
        if path not in self.manifest.files:
            raise InputError(f"{self.name}: {path} is missing from the manifest.")
        return self._checked(path, self._fetch(path))

    def files(self) -> Iterator[tuple[str, bytes]]:
        """Return every file but the manifest, in the order of their paths."""
        return ((path, self.read(path)) for path in sorted(self.manifest.files))

    def paths(self, folder: str) -> list[str]:
        return sorted(path for path in self.manifest.files if path.startswith(f"{folder}/"))

    def finding_at(self, path: str) -> FindingRecord:
        return decode(self.read(path), FindingRecord, f"{self.name}: {path}")

    def findings(self) -> Iterator[FindingRecord]:
        return map(self.finding_at, self.paths(RECORDS))

    def witness(self, finding: FindingRecord, variant: VariantRecord) -> Bundle:
        path = witness_path(finding.id, variant.witness)
        bundle = decode_bundle(self.read(path), f"{self.name}: {path}")
        if bundle.id != variant.witness or bundle.target.engine != finding.engine:
            raise InputError(f"{self.name}: {path} is not the witness that its finding names.")
        return bundle

    def contract_at(self, path: str) -> Contract:
        return decode(self.read(path), Contract, f"{self.name}: {path}")

    def contracts(self) -> Iterator[Contract]:
        return map(self.contract_at, self.paths("contracts"))

    def coverage(self) -> Iterator[Coverage]:
        return (decode(self.read(path), Coverage, f"{self.name}: {path}") for path in self.paths("coverage"))

    def verify(self) -> None:
        """Raise InputError unless every file is there, unchanged and well formed."""
        for _ in self.files():
            pass
        witnesses = set()
        for path in self.paths(RECORDS):
            finding = self.finding_at(path)
            if path != finding_path(finding.id):
                raise InputError(f"{self.name}: {path} holds the finding {finding.id}.")
            for variant in finding.variants:
                contract = contract_path(self.witness(finding, variant).contract)
                if contract not in self.manifest.files:
                    raise InputError(f"{self.name}: {contract} is missing from the manifest.")
                witnesses.add(witness_path(finding.id, variant.witness))
        if unlisted := set(self.paths("witnesses")) - witnesses:
            raise InputError(f"{self.name}: {min(unlisted)} belongs to no finding.")
        for _ in self.coverage():
            pass
        if self.manifest.counts != Counts(len(self.paths(RECORDS)), len(witnesses), len([*self.contracts()])):
            raise InputError(f"{self.name}: the counts in {MANIFEST} are not those of its files.")
