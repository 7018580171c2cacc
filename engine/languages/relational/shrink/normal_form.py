"""Shrinks a relational witness to its normal form: the form that other witnesses of its bug also reach.

`pruned_form` first takes away what the failure does not need. `normal_form` then looks for one expression
that is wrong by itself. If there is none, it runs every pass and tries to do without each remaining feature.
If a rewrite cures the result but not the trace that it came from, shrinking has slipped to another bug.
"""

from ....compare import symptoms
from ....compare.symptoms import is_wrong_data
from ....model.observation import Kind, Mismatch
from ....model.trace import Trace
from ....model.trial import Trial
from ....plugins.reproducer import Accept, Reproducer
from ..sql_features import features_in, features_of
from .alternative_traces import alternatives
from .passes import FEATURE_REMOVING, PASSES, PRUNING
from .rewrites import REWRITES, cures
from .single_expression import (
    isolated_expression,
    only_expression,
    plainer_operands,
    underlying_operators,
    with_folded_constants,
    with_folded_operand,
)

# Each alternative trace that still fails costs a shrink.
MOST_FAILING_ALTERNATIVES = 8


def _as_one_expression(reproducer: Reproducer, trial: Trial) -> Trial | None:
    """Return the minimal trial of an expression that is wrong by itself, if the witness holds one."""
    alone = isolated_expression(reproducer, trial)
    if alone is None:
        return None
    pattern = symptoms.pattern_of(alone.shown)

    def accept(mismatch: Mismatch) -> bool:
        return is_wrong_data(mismatch) and pattern in (None, symptoms.pattern_of(mismatch))

    best = reproducer.simplified(alone, accept, PASSES)
    while only_expression(best.trace):
        folded = reproducer.first_failing(with_folded_operand(reproducer, best.trace), accept)
        if folded is None:
            break
        best = reproducer.simplified(folded, accept, PASSES)
    plain = pattern and reproducer.first_failing(plainer_operands(best.trace), accept)
    return reproducer.simplified(plain, accept, PASSES) if plain else best


def _is_plainer(trace: Trace, other: Trace) -> bool:
    """Return whether a trace has no new feature, and fewer features, uses of them or operations."""

    def size(trace: Trace) -> tuple[int, int]:
        return sum(1 for part in trace.walk() if features_in(part.kind)), len(trace.operations)

    ours, theirs = features_of(trace), features_of(other)
    return ours < theirs or (ours == theirs and size(trace) < size(other))


def _with_fewer_features(reproducer: Reproducer, trial: Trial, accept: Accept) -> Trial | None:
    """Return the first alternative that shrinks to a plainer trace. Any other may show an unrelated bug."""
    trace = trial.trace
    tried, shrinks = {trace}, 0
    for alternative in alternatives(reproducer, trial):
        if alternative not in tried and (found := reproducer.first_failing([alternative], accept)):
            found = reproducer.simplified(found, accept, FEATURE_REMOVING)
            if _is_plainer(found.trace, trace):
                found = reproducer.simplified(found, accept, PASSES)
                if _is_plainer(found.trace, trace):
                    return found
            if (shrinks := shrinks + 1) == MOST_FAILING_ALTERNATIVES:
                break
        tried.add(alternative)
    return None


def _shows_who_receives(reproducer: Reproducer, trial: Trial) -> bool:
    """Return whether a sync rule withholds a row or sends it to the wrong user, which must stay visible."""
    return reproducer.contract.has_sync_rules and trial.shown.kind in (
        Kind.MISSING_ROWS,
        Kind.UNEXPECTED_ROWS,
    )


def pruned_form(reproducer: Reproducer, trial: Trial) -> Trial:
    """Return the trial without what its symptom does not need. Constants stay, so that the bug does."""
    if _shows_who_receives(reproducer, trial):
        return trial
    return reproducer.simplified(trial, symptoms.same_symptom(trial.shown), PRUNING)


def has_slipped(before: Trial, after: Trial) -> bool:
    """Return whether the harm has changed, as from lost rows to extra ones, though no feature has gone.

    A wrong value must never become one that is only of the wrong type, which would look milder.
    """
    was, now = (symptoms.pattern_of(it.shown) for it in (before, after))
    if now and now.equal and not (was and was.equal):
        return True
    if before.shown.kind is after.shown.kind:
        return False
    features = features_of(before.trace)
    return bool(features) and features == features_of(after.trace)


def _simplest(reproducer: Reproducer, trial: Trial) -> Trial:
    if not is_wrong_data(trial.shown):
        accept = symptoms.same_symptom(trial.shown)
        trial = reproducer.simplified(trial, accept, PASSES)
        # A crash that leaves no message is known by its features alone.
        while not symptoms.cause_in_message(trial.shown):
            if (fewer := _with_fewer_features(reproducer, trial, accept)) is None:
                break
            trial = fewer
        return trial
    if _shows_who_receives(reproducer, trial):
        return reproducer.simplified(trial, lambda mismatch: mismatch.kind is trial.shown.kind, PASSES)
    if expression := _as_one_expression(reproducer, trial):
        return expression
    trial = reproducer.simplified(trial, is_wrong_data, PASSES)
    folded = with_folded_constants(reproducer, trial.trace)
    if folded != trial.trace and (plainer := reproducer.first_failing([folded], is_wrong_data)):
        trial = reproducer.simplified(plainer, is_wrong_data, PASSES)
    while (expression := _as_one_expression(reproducer, trial)) is None:
        if (fewer := _with_fewer_features(reproducer, trial, is_wrong_data)) is None:
            return trial
        trial = fewer
    return expression


def normal_form(reproducer: Reproducer, trial: Trial) -> Trial:
    """Return the normal form of a trial that is in pruned form."""
    best = _simplest(reproducer, trial)
    new_cures = [
        it for it in REWRITES if cures(reproducer, best, it) and cures(reproducer, trial, it) is False
    ]
    if new_cures:
        careful = reproducer.keeping_to(
            lambda found: not any(cures(reproducer, found, it) for it in new_cures)
        )
        best = _simplest(careful, trial)
    # Only now are the witness's values known to matter.
    if is_wrong_data(best.shown) and not _shows_who_receives(reproducer, best):
        beneath = reproducer.first_failing(underlying_operators(best.trace), is_wrong_data)
        best = (beneath and _as_one_expression(reproducer, beneath)) or best
    return best
