"""Checks by replay that what a farm says of its findings and in its alerts is true."""

import shlex
from collections import Counter
from contextlib import ExitStack
from functools import cache

from sqlalchemy import select
from sqlalchemy.orm import Session

from counterfarm.coordinator.alerts.messages import compose, inert
from counterfarm.corpus.findings import witness_bundle
from counterfarm.corpus.origins import OriginState, origin_of
from counterfarm.corpus.plan import AlertKind
from counterfarm.corpus.tables import NOT_MERGED, Alert, Finding, FindingState
from counterfarm.engine.compare.symptoms import same_symptom
from counterfarm.engine.model.observation import Verdict
from counterfarm.engine.run.replay import declines_failing_step, replay
from counterfarm.hunting.sides import open_pair
from counterfarm.reports.text.display import show_observation


class HistoryCheck:
    """`checked` counts the claims of each kind, and `wrong` describes those that a replay contradicts."""

    def __init__(self, database, engine, versions):
        self.checked, self.wrong = Counter(), []
        # Replays take longer than Postgres lets a transaction stand idle.
        engine_without_transactions = database.engine.execution_options(isolation_level="AUTOCOMMIT")
        with ExitStack() as stack, Session(engine_without_transactions) as session:
            self._pair = cache(lambda spec: stack.enter_context(open_pair("sqlite", spec)))
            self._bundle = cache(lambda name: witness_bundle(session, name))
            self._seen = cache(self._replay)
            for finding in session.scalars(select(Finding).where(NOT_MERGED, Finding.engine == engine)).all():
                self._check_state(finding, f"{engine}@{versions[-1]}")
                self._check_variants(finding, versions)
                self._check_origin(finding, origin_of(session, finding))
            for alert in session.scalars(select(Alert).where(Alert.finding_id.is_not(None))).all():
                self._check_alert(alert, compose(session, [alert]).wordings[0])

    def _replay(self, name, spec):
        bundle = self._bundle(name)
        return replay(self._pair(spec), bundle.trace, bundle.contract)

    def _expect(self, claim, holds, detail):
        self.checked[claim] += 1
        if not holds:
            self.wrong.append(f"{claim}: {detail}")

    def _check_state(self, finding, spec):
        seen = self._seen(finding.witness_id, spec)
        detail = f"{finding.id} {finding.title}: {seen.verdict} {seen.reason}"
        if finding.state is FindingState.FIXED and seen.verdict is Verdict.INCONCLUSIVE:
            declined = declines_failing_step(self._bundle(finding.witness_id), seen)
            self._expect("a fixed finding is refused as unsupported", declined, detail)
        elif finding.state is FindingState.FIXED:
            self._expect("a fixed finding passes", seen.verdict is Verdict.NO_WITNESS, detail)
        else:
            self._expect("an open finding fails", seen.verdict is Verdict.WITNESSED, detail)

    def _check_origin(self, finding, origin):
        if origin and origin.state is OriginState.INTRODUCED:
            specs = (f"{finding.engine}@{version}" for version in (origin.base, origin.version))
            verdicts = [self._seen(finding.witness_id, spec).verdict for spec in specs]
            holds = verdicts == [Verdict.NO_WITNESS, Verdict.WITNESSED]
            self._expect("an introduced finding passes on its base", holds, f"{finding.id}: {verdicts}")
        elif origin and origin.state is OriginState.ALSO_IN:
            seen = (self._seen(it.witness_id, f"{finding.engine}@{origin.base}") for it in finding.variants)
            holds = any(each.verdict is Verdict.WITNESSED for each in seen)
            self._expect("a finding that is also in its base fails there", holds, finding.id)

    def _check_variants(self, finding, versions):
        if len(finding.variants) < 2:
            return
        differing = []
        for version in versions:
            verdicts = set()
            for variant in finding.variants:
                result = variant.results.get(version)
                name = (result and result.witness_id) or variant.witness_id
                seen = self._seen(name, f"{finding.engine}@{version}")
                # Failing in another way says nothing about this bug.
                if seen.mismatch is None or same_symptom(self._bundle(name).mismatch)(seen.mismatch):
                    verdicts.add(seen.verdict)
            if verdicts >= {Verdict.WITNESSED, Verdict.NO_WITNESS}:
                differing.append(version)
        self._expect("a finding's variants share a history", not differing, f"{finding.id} on {differing}")

    def _check_alert(self, alert, text):
        [line] = [line for line in text.splitlines() if line.startswith("Replay")]
        _, _, name, *flags = shlex.split(line.partition(": ")[2])
        spec = flags[flags.index("--target") + 1] if flags else self._bundle(name).target.spec
        seen = self._seen(name, spec)
        if alert.kind is AlertKind.FIXED:
            declined = "as unsupported" in text and declines_failing_step(self._bundle(name), seen)
            holds = declined or seen.verdict is Verdict.NO_WITNESS
        else:
            label = self._pair(spec).target.info.label
            holds = seen.mismatch and f"from {label}: {inert(show_observation(seen.mismatch.actual))}" in text
        holds = holds and spec.endswith(f"@{alert.version}")
        self._expect(f"the replay line of an alert ({alert.kind}) gives what it says", holds, text)
