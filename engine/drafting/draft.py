"""A contract as `contract new` writes it."""

import re
from typing import Any

import yaml
from msgspec import Struct

from ..catalog import parse_contract
from ..documents import MAX_DOCUMENT_BYTES, Document
from ..errors import InputError

WIDTH = 110
_MOST_LISTED = 60


class Draft(Struct, kw_only=True):
    invariant: str
    assumptions: list[str]
    unmodelled: list[str]
    body: dict[str, Any]  # The contract's other keys.
    command: str  # How to hunt with it. {contract} is its file.


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        short = all(not isinstance(item, dict | list) and len(str(item)) < 30 for item in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=short)


_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_representer(tuple, _Dumper.represent_list)


def contract_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip("-_.")[:64] or "my-contract"


def listed_gaps(draft: Draft) -> list[str]:
    gaps = list(dict.fromkeys(draft.unmodelled))
    return (
        gaps if len(gaps) <= _MOST_LISTED else [*gaps[:_MOST_LISTED], f"and {len(gaps) - _MOST_LISTED} more."]
    )


def draft_text(draft: Draft, name: str) -> str:
    """What is not modelled stands among the assumptions, so that every witness and report carries it."""
    document = {
        "contract": contract_name(name),
        "invariant": draft.invariant,
        "assumptions": [*draft.assumptions, *(f"Not modelled: {gap}" for gap in listed_gaps(draft))],
        **draft.body,
    }
    text = yaml.dump(
        document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=WIDTH, default_flow_style=None
    )
    if len(text.encode()) > MAX_DOCUMENT_BYTES:
        limit = MAX_DOCUMENT_BYTES // 1024
        raise InputError(f"the contract would be larger than the limit of {limit} KiB. Draft it from a part.")
    parse_contract(Document(text, "the drafted contract"))
    return text
