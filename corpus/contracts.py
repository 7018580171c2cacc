"""Contracts by digest, so that a run and a witness keep the very form that they used."""

from collections.abc import Sequence

import msgspec
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from ..engine import values
from ..engine.bundle import digest_of
from ..engine.contract import Contract
from .tables import StoredContract


def store_contract(session: Session, contract: Contract) -> str:
    """Returns its digest."""
    digest = digest_of(contract)
    document = values.dumps(msgspec.to_builtins(contract, builtin_types=(bytes,))).encode()
    row = {"digest": digest, "name": contract.name, "version": contract.version, "document": document}
    session.execute(insert(StoredContract).on_conflict_do_nothing(), row)
    return digest


def load_contracts(session: Session, digests: Sequence[str]) -> list[Contract]:
    query = select(StoredContract.digest, StoredContract.document).where(StoredContract.digest.in_(digests))
    documents = {digest: values.loads(document) for digest, document in session.execute(query)}
    return [msgspec.convert(documents[digest], Contract, builtin_types=(bytes,)) for digest in digests]


def is_digest(name: str) -> bool:
    return name.startswith("sha256:")
