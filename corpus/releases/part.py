"""Chooses the findings of a release that a check or an exported suite covers."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from ...engine.errors import InputError, choose_from
from ...hunting.known import FindingRecord, State
from .contents import Contents

_SHORTEST_ID = 4


def _named(
    given: Sequence[str], choices: Collection[str], names: Callable[[str], Collection[str]], what: str
) -> set[str]:
    """Return the choices that the given words name, or all of them if none is given."""
    chosen = set() if given else set(choices)
    for word in given:
        found = {choice for choice in choices if word.strip().lower() in names(choice.lower())}
        if not found:
            cure = choose_from(word, sorted(choices)) if choices and what != "finding" else ""
            raise InputError(f'the release has no {what} "{word}".{cure}')
        chosen |= found
    return chosen


def _beginnings(finding_id: str) -> list[str]:
    return [finding_id[:length] for length in range(_SHORTEST_ID, len(finding_id) + 1)]


class ReleasePart(Struct, frozen=True):
    """Filters on a release's findings. An empty one takes all."""

    engines: Sequence[str] = ()
    contracts: Sequence[str] = ()
    states: Sequence[str] = ()
    ids: Sequence[str] = ()

    def findings(self, release: Contents) -> Iterator[FindingRecord]:
        """Return the findings that pass every filter, each with the variants that do."""
        engine_of = {finding.id: finding.engine for finding in release.findings()}
        # `mutant` names every mutant, as in `corpus release`.
        engines = _named(self.engines, {*engine_of.values()}, lambda it: (it, it.partition(":")[0]), "engine")
        contracts = _named(
            self.contracts, {it.name for it in release.contracts()}, lambda it: [it], "contract"
        )
        states = _named(self.states, get_args(State), lambda it: [it], "state")
        ids = _named(self.ids, engine_of, _beginnings, "finding")

        def chosen() -> Iterator[FindingRecord]:
            for finding in release.findings():
                if finding.id in ids and finding.engine in engines and finding.state in states:
                    variants = tuple(
                        variant
                        for variant in finding.variants
                        if not self.contracts or release.witness(finding, variant).contract.name in contracts
                    )
                    if variants:
                        yield replace(finding, variants=variants)

        return chosen()
