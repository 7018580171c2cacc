"""Decides which of a block's mismatches are worth shrinking, and turns those into sightings."""

import time
from collections.abc import Callable
from random import Random

from msgspec.structs import replace

from .bench import Bench, Trial
from .contract import Contract
from .grouping.declared import declared_as
from .grouping.identity import identify
from .guidance import Snapshot
from .lab import OutOfTimeError
from .observation import Kind, Mismatch
from .report import Report, Sighting, Tally, record
from .simplicity import trace_key
from .suspects import likely_variant, present_in, size_of, suspect_of
from .symptom import symptom_of
from .trace import Trace
from .witness import confirm, shrink

# Shrinks a block may spend on mismatches that nothing known explains. A young engine gives dozens.
NEW_SHRINKS = 8
# And besides, on the first of a symptom under a contract, which a flood of others must not crowd out.
FIRST_SHRINKS = 8
# And on those that look known. One shrink costs about as much as the block's own traces.
REPEAT_SHRINKS = 1
# Unexplained mismatches are all shrunk while at least one in this many turns out to be a new bug.
PATIENCE = 6
# Once told to stop, a search that has no witness yet may take this long to finish the one in hand.
GRACE_SECONDS = 20


def isolated(trial: Trial, mismatch: Mismatch) -> Trace:
    """The trace up to a mismatch, without the reads that went wrong before it."""
    trace = trial.plan.trace.up_to(mismatch.index)
    wrong = [
        trial.plan.steps[other.step] for other in trial.judgement.mismatches if other.step < mismatch.step
    ]
    earlier = {step.index for step in wrong if not step.probe}
    watches = {step.node.binds for step in wrong} - {""}
    return trace.with_nodes(
        None if index in earlier or node.binds in watches else node for index, node in enumerate(trace.nodes)
    )


class Triage:
    def __init__(
        self, bench: Bench, snapshot: Snapshot, report: Report, stop: Callable[[], bool], started: float
    ) -> None:
        self._bench = bench
        self._snapshot = snapshot
        self._report = report
        self._stop = stop
        self._started = started
        self._suspects = dict(snapshot.suspects)
        self._firsts_left = FIRST_SHRINKS
        self._new_left = NEW_SHRINKS
        self._repeats_left = REPEAT_SHRINKS
        self._stopped_at: float | None = None

    def _located(self, trial: Trial, contract: Contract) -> Trial:
        """Probes after every write show which write went wrong, and spare us the reads that only echo it."""
        trace, last = trial.plan.trace, trial.judgement.mismatches[-1]
        if trace.probe_every == 1 or last.kind is not Kind.STATE_DIVERGENCE:
            return trial
        closer = self._bench.run(replace(trace, probe_every=1), contract)
        return closer if closer.mismatch else trial

    def examine(self, trial: Trial, contract: Contract, seed: int) -> None:
        tally = self._report.tallies[contract.name]
        trial = self._located(trial, contract)
        determined = self._bench.determined(trial)
        mismatches = self._bench.passed_by_base(trial, contract, determined)
        tally.unspecified += len(trial.judgement.mismatches) - len(determined)
        tally.on_base += len(determined) - len(mismatches)
        tally.mismatches += len(mismatches)
        present = present_in(trial.plan.trace)
        random = Random(f"triage {seed}")
        watches: set[str] = set()
        for mismatch in mismatches:
            # A watch that has gone wrong once tends to stay so.
            watch = trial.plan.steps[mismatch.step].node.binds
            if watch in watches:
                continue
            watches.update([watch] if watch else [])
            suspect = likely_variant(trial.plan, mismatch, present, self._suspects)
            if suspect:
                self._report.suspected[suspect] += 1
            # Mismatches that nothing known explains are rationed too, by their contract and symptom.
            lead = suspect or f"{contract.name}: {symptom_of(mismatch)}"
            if self._worth_shrinking(lead, bool(suspect), random):
                self._bench.vet(trial, contract)
                first = mismatch is trial.mismatch
                # Shrinking cuts off what follows a first mismatch, and the bundle keeps the whole trace.
                trace = trial.plan.trace if first else isolated(trial, mismatch)
                self._pursue(trace, contract, seed, lead, suspect, must_repeat=first)
            else:
                tally.unshrunk += 1
            # A probe of state cannot be removed, so one that went wrong hides whatever follows it.
            if mismatch.probe and not watch:
                break

    @property
    def _witnessed(self) -> bool:
        return any(not suspect.declared for suspect in self._suspects.values())

    def _overdue(self) -> bool:
        if not self._stop():
            return False
        self._stopped_at = self._stopped_at or time.monotonic()
        return self._witnessed or time.monotonic() - self._stopped_at > GRACE_SECONDS

    def _worth_shrinking(self, lead: str, looks_known: bool, random: Random) -> bool:
        """The odds that a mismatch hides a new bug come from how often those of its lead have."""
        tried = 1 + self._snapshot.shrunk.get(lead, 0) + self._report.shrunk[lead]
        fruitful = 1 + self._snapshot.fruitful.get(lead, 0) + self._report.fruitful[lead]
        if looks_known:
            worth = self._repeats_left > 0 and random.random() < fruitful / tried
            self._repeats_left -= worth
            return worth
        if tried == 1 and self._firsts_left > 0:
            self._firsts_left -= 1
            return True
        # Until there is a witness, skipping a mismatch could end in a false `no_witness`.
        worth = not self._witnessed or (self._new_left > 0 and random.random() < PATIENCE * fruitful / tried)
        self._new_left -= worth
        return worth

    def _pursue(
        self, trace: Trace, contract: Contract, seed: int, lead: str, suspect: str, *, must_repeat: bool
    ) -> None:
        bench, report = self._bench, self._report
        tally = report.tallies[contract.name]
        began = bench.clock()
        try:
            trial = shrink(bench, trace, contract, self._overdue)
        except OutOfTimeError:
            self._give_up(tally, doubtful=not self._witnessed)
            return
        if trial is None:
            self._give_up(tally, doubtful=must_repeat)
            return
        trial, fingerprint = identify(bench, trial, contract)
        repeat = any(known.identity == fingerprint.identity for known in self._suspects.values())
        report.shrunk[lead] += 1
        report.fruitful[lead] += not repeat
        known_variant = fingerprint.variant in self._suspects
        held = report.sightings.get(fingerprint.variant)
        if held and trace_key(held.bundle.trace) <= trace_key(trial.plan.trace):
            held.count += 1
        elif (
            known_variant
            and not held
            and self._suspects[fingerprint.variant].size <= size_of(trial.plan.trace)
        ):
            # Confirming costs a fresh child, and would only give a witness no better than the known one.
            report.suspected[fingerprint.variant] += not suspect
        elif bundle := confirm(bench, trial, contract, fingerprint, trace, seed):
            difference = declared_as(bundle, bench.differences)
            sighting = Sighting(bundle, 1, bench.clock() - self._started)
            if difference:
                record(report.declared, difference.name, sighting)
            else:
                record(report.sightings, fingerprint.variant, sighting)
            self._suspects.setdefault(fingerprint.variant, suspect_of(bundle, declared=bool(difference)))
        else:
            self._give_up(tally, doubtful=True)
        if known_variant:
            tally.repeat_cpu_seconds += bench.clock() - began

    @staticmethod
    def _give_up(tally: Tally, *, doubtful: bool) -> None:
        if doubtful:
            tally.unconfirmed += 1
        else:
            tally.unshrunk += 1
