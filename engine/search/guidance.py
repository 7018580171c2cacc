"""Coverage guidance: what earlier traces found, and how that steers later ones.

Guidance is plain data. A range of seeds runs under one frozen snapshot, and `advance` then makes the next.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from random import Random

from msgspec import Struct, field
from msgspec.structs import replace

from ..model.bundle import Bundle
from ..model.contract import Contract
from ..model.nestings import MetNestings, constructs_of
from ..plugins.language import GenerationOptions
from .known_bugs import KnownVariant, finding_of_each, known_variant_of
from .report import Report

SNAPSHOT_FORMAT = 1
# This share of traces avoids known bugs. The rest do not, since another bug may need the same constructs.
STEERED_SHARE = 0.8
# A bug that is met this often is always avoided, and a rarer one in proportion. Avoiding every rare bug would
# leave little of the grammar.
SIGHTINGS_PER_TRACE_TO_AVOID = 0.15
# What a contract yielded counts half as much after this many more of its traces.
YIELD_HALF_LIFE = 300
# A new finding counts as this many new states, which are only a sign that one may come.
STATES_PER_FINDING = 100
# These bound the snapshot. Past one, nothing more of its kind is remembered.
MOST_STATES = 200_000
MOST_KNOWN_VARIANTS = 2000
MOST_SHAPES = 5000
# A bug is rare until it has been seen this often. One that is known from elsewhere starts here.
SIGHTINGS_OF_A_COMMON_BUG = 10
# A table needs its key and its types, so no trace can avoid these.
INDISPENSABLE = frozenset({"primary_key", "type_integer", "type_real", "type_text"})
# Common constructs hold most bugs, so few traces explore once new states have become scarce.
LEAST_EXPLORING, MOST_EXPLORING = 0.15, 0.6
NEW_STATES_FOR_FULL_EXPLORATION = 100  # In each trace.
NEAR_RARE_BUG_SHARE = 0.2  # This share of traces favours the constructs of a rare bug.
FAVOURED_CONSTRUCTS = 30  # An exploring trace draws this many of the least nested constructs.


class Yield(Struct, frozen=True):
    """What a contract's recent traces found. Older ones count less, and `news` adds states to findings."""

    news: float = 0.0
    findings: float = 0.0
    traces: float = 0.0

    @property
    def exploring_share(self) -> float:
        plenty = min(1, self.news / (1 + self.traces) / NEW_STATES_FOR_FULL_EXPLORATION)
        return LEAST_EXPLORING + plenty * (MOST_EXPLORING - LEAST_EXPLORING)


class GuidanceSnapshot(Struct, frozen=True):
    """All that guidance knows about one target. An empty snapshot guides nothing.

    Snapshots are stored in Postgres, so a field that is renamed keeps its stored name.
    """

    format: int = SNAPSHOT_FORMAT
    traces: int = 0
    known_variants: dict[str, KnownVariant] = field(default_factory=dict, name="suspects")
    # These three are the sums of the same fields of each `Report`.
    shrunk: dict[str, int] = {}
    surprises: dict[str, int] = field(default_factory=dict, name="fruitful")
    shapes: dict[str, str] = {}
    yields: dict[str, Yield] = {}  # By contract.
    # By contract, how many nestings each construct has been part of.
    companions: dict[str, dict[str, int]] = {}
    met: bytes = b""  # The nestings met so far, as `MetNestings` holds them.
    seen: dict[str, frozenset[str]] = {}  # By contract, the coverage states reached so far.

    def for_search(self) -> "GuidanceSnapshot":
        """Return the snapshot without the states, which are large and which only `advance` reads."""
        return replace(self, seen={})

    def shares(self, contracts: Sequence[Contract]) -> list[float]:
        """Return each contract's share of the seeds: its weight, up to doubled while it gives new findings.

        New states move no seeds. Small contracts soon have none left, and most of their bugs lie in values.
        """
        recent = (self.yields.get(contract.name, Yield()).findings for contract in contracts)
        return [it.weight * (1 + found / (found + 2)) for it, found in zip(contracts, recent, strict=True)]

    def steer(self, options: GenerationOptions, random: Random) -> GenerationOptions:
        """Return the options for one trace. Most traces avoid a construct of each frequent known bug."""
        if not self.known_variants or random.random() > STEERED_SHARE:
            return options
        avoid: set[str] = set()
        for _, known in sorted(self.known_variants.items(), key=lambda item: (len(item[1].needs), item[0])):
            needs = [need for need in known.needs if need not in INDISPENSABLE]
            chance_to_avoid = (known.sightings - 1) / max(1, self.traces) / SIGHTINGS_PER_TRACE_TO_AVOID
            if needs and avoid.isdisjoint(needs) and random.random() < chance_to_avoid:
                avoid.add(random.choice(needs))
        return replace(options, avoid=frozenset(avoid))

    def favouring(self, options: GenerationOptions, contract: Contract, random: Random) -> GenerationOptions:
        """Return the options for one trace. Some favour a rare bug's constructs, and some new nestings."""
        roll = random.random()
        if roll < NEAR_RARE_BUG_SHARE:
            return replace(options, favour=self._near_a_rare_bug(random) - options.avoid)
        counts = self.companions.get(contract.name, {})
        # A small grammar is soon covered without help.
        if (
            len(counts) < 2 * FAVOURED_CONSTRUCTS
            or roll > NEAR_RARE_BUG_SHARE + self.yields[contract.name].exploring_share
        ):
            return options
        names = sorted(counts.keys() - options.avoid)
        rarity = [1 / counts[name] for name in names]
        chosen = random.choices(names, rarity, k=FAVOURED_CONSTRUCTS) if names else ()
        return replace(options, favour=frozenset(chosen), met=self.met)

    def _near_a_rare_bug(self, random: Random) -> frozenset[str]:
        """Return the constructs of one rare bug, since bugs come in clusters."""
        rare = [
            it
            for _, it in sorted(self.known_variants.items())
            if it.sightings < SIGHTINGS_OF_A_COMMON_BUG and not it.declared
        ]
        if not rare:
            return frozenset()
        [known] = random.choices(rare, [1 / it.sightings for it in rare])
        return frozenset(known.needs) - INDISPENSABLE

    def knowing(self, bundles: Sequence[Bundle]) -> "GuidanceSnapshot":
        """Return the snapshot with bugs that are known from elsewhere, such as a folder of open findings."""
        known = {
            it.fingerprint.variant: replace(known_variant_of(it, SIGHTINGS_OF_A_COMMON_BUG), listed=True)
            for it in bundles
        }
        return replace(self, known_variants=known | self.known_variants)


def advance(snapshot: GuidanceSnapshot, report: Report) -> GuidanceSnapshot:
    """Return the snapshot that follows, once a report's seeds have run."""
    known_variants = dict(snapshot.known_variants)
    for declared, witnesses in ((False, report.witnesses), (True, report.declared)):
        for _, best in sorted(witnesses.items()):
            bundle = best.brief
            variant = bundle.fingerprint.variant
            if variant in known_variants or len(known_variants) < MOST_KNOWN_VARIANTS:
                known = known_variant_of(bundle, best.count, declared=declared)
                if earlier := known_variants.get(variant):
                    count = earlier.sightings + best.count
                    known = replace(known, sightings=count, listed=earlier.listed)
                known_variants[variant] = known
    for variant, count in report.repeats.items():
        if variant in known_variants:
            known_variants[variant] = replace(
                known_variants[variant], sightings=known_variants[variant].sightings + count
            )

    finding_of = finding_of_each(known_variants)
    old = {finding_of[variant] for variant in snapshot.known_variants}
    contracts = {
        finding_of.get(name): best.brief.contract.name for name, best in sorted(report.witnesses.items())
    }
    new_findings = Counter(contract for finding, contract in contracts.items() if finding not in old)

    seen, yields, companions = dict(snapshot.seen), dict(snapshot.yields), dict(snapshot.companions)
    met = MetNestings(snapshot.met)
    for name, tally in report.tallies.items():
        before = seen.get(name, frozenset())
        fresh = report.states.get(name, set()) - before
        if len(before) >= MOST_STATES:
            fresh = set()
        seen[name] = before | fresh if fresh else before
        if nestings := list(filter(None, map(constructs_of, fresh))):
            companions[name] = dict(Counter(chain(*nestings)) + Counter(companions.get(name, {})))
        for inner, outer in nestings:
            met.add(inner, outer)
        past, fade = yields.get(name, Yield()), 0.5 ** (tally.traces / YIELD_HALF_LIFE)
        news = len(fresh) + STATES_PER_FINDING * new_findings[name]
        yields[name] = Yield(
            past.news * fade + news,
            past.findings * fade + new_findings[name],
            past.traces * fade + tally.traces,
        )

    shapes = report.shapes | snapshot.shapes if len(snapshot.shapes) < MOST_SHAPES else snapshot.shapes
    forgotten = Counter({shape: report.shrunk[shape] for shape in report.shapes.keys() - shapes.keys()})
    shrunk = dict(Counter(snapshot.shrunk) + report.shrunk - forgotten)
    surprises = dict(Counter(snapshot.surprises) + report.surprises - forgotten)
    return GuidanceSnapshot(
        traces=snapshot.traces + report.total.traces,
        known_variants=known_variants,
        shrunk=shrunk,
        surprises=surprises,
        shapes=shapes,
        yields=yields,
        companions=companions,
        met=bytes(met) if companions else b"",
        seen=seen,
    )
