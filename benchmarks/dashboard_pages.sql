-- Synthetic history for dashboard_pages.py, which fills in :findings, :days and :states.
-- The temporary tables hold its real material: `samples` has witnesses, and `aims` contracts' states.

UPDATE campaigns SET created_at = now() - (:days + 1) * interval '1 day';

CREATE TEMPORARY TABLE nights AS
SELECT row_number() OVER (ORDER BY day, name) AS id, name, plan, day, now() - (:days - day) * interval '1 day' AS at
FROM campaigns, generate_series(1, :days) AS day;

INSERT INTO runs (id, campaign, plan, state, verdict, started_at, finished_at)
SELECT id, name, plan, 'finished', 'witnessed', at - interval '2 hours', at FROM nights;

INSERT INTO run_targets (
    run_id, spec, label, pinned_spec, pinned_reference, engine, version, contracts, phase, verdict,
    first_seed, next_seed, seeds_done
)
SELECT id, engine, engine || ' ' || version, engine || '@' || version, 'sqlite', engine, version,
    (SELECT array_agg(digest) FROM contracts), 'done', 'witnessed', 0, 90000, 90000
FROM nights, jsonb_array_elements_text(plan -> 'targets') AS engine, concat('1.', day / 30) AS version
ORDER BY id;

INSERT INTO tallies (target_id, contract, witnessed, traces, operations, succeeded)
SELECT id, name, id % 2, 7000, 900000, 850000 FROM run_targets, contracts;

INSERT INTO totals (engine, contract, traces, operations, features, target_id)
SELECT engine, contract, sum(traces), sum(operations), :states, max(id)
FROM run_targets JOIN tallies ON target_id = id GROUP BY engine, contract;

INSERT INTO coverage_history (engine, contract, at, features)
SELECT engine, contract, now() - (:days - day) * interval '1 day', :states * sqrt(day / (:days + 0.0))
FROM generate_series(1, :days) AS day, totals;

INSERT INTO coverage (engine, contract, name)
SELECT engine, contract, coalesce(CASE WHEN n % 4 > 0 THEN name END, 'state ' || n)
FROM totals CROSS JOIN generate_series(1, :states) AS n LEFT JOIN aims USING (contract, n);

INSERT INTO findings (
    id, engine, target, title, kind, contract, witness_id, operations, original_operations, variant_count,
    sightings, state, first_version, failing_version, first_run_id, first_seen_at, kinds, contracts, words,
    severity, assignee
)
SELECT left(md5(n::text), 12), engine, pinned_spec, title, kind, contract, left(md5(n || '.0'), 12), 3, 120, 10,
    50, (ARRAY['open', 'open', 'accepted', 'fixed', 'fixed', 'fixed', 'rejected'])[1 + n % 7], version, version,
    run_id, at, ARRAY[kind], ARRAY[contract], lower(concat_ws(' ', left(md5(n::text), 12), pinned_spec, title)),
    (ARRAY['data', 'wrong_result', 'crash', 'error', 'form'])[1 + n % 5], (ARRAY['Kim', 'Lee', NULL])[1 + n % 3]
FROM generate_series(1, :findings) AS n
JOIN samples ON samples.id = n % (SELECT count(*) FROM samples)
JOIN run_targets ON run_targets.id = 1 + n % (SELECT count(*) FROM run_targets)
JOIN nights ON nights.id = run_id;

INSERT INTO witnesses (id, identity, variant, engine, version, contract, contract_digest, operations, bundle)
SELECT left(md5(n || '.' || place), 12), left(md5(n::text), 12), left(md5(place::text), 12), 'turso', '1.0',
    contract, digest, 3, bundle
FROM generate_series(1, :findings) AS n
JOIN samples ON samples.id = n % (SELECT count(*) FROM samples)
JOIN contracts ON name = contract, generate_series(0, 9) AS place;

INSERT INTO variants (identity, id, finding_id, title, witness_id, sightings, kind, contract, severity, failing_version)
SELECT identity, variant, identity, title, witnesses.id, 5, kind, findings.contract, severity, failing_version
FROM witnesses JOIN findings ON findings.id = identity;

INSERT INTO variant_results (identity, variant, version, verdict, witness_id)
SELECT identity, id, failing_version, 'witnessed', witness_id FROM variants;

INSERT INTO history (finding_id, at, action, state, run_id)
SELECT id, first_seen_at, 'found', 'open', first_run_id FROM findings
UNION ALL SELECT id, first_seen_at, 'marked', state, NULL FROM findings;

INSERT INTO version_results (finding_id, version, verdict)
SELECT id, first_version, 'witnessed' FROM findings
UNION ALL SELECT id, '0.' || n, 'no_witness' FROM findings, generate_series(1, 3) AS n;

INSERT INTO origins (finding_id, target_id, version, base, verdict, stage)
SELECT findings.id, run_targets.id, version, '0.3', CASE WHEN findings.id < '4' THEN 'no_witness' ELSE 'witnessed' END, 'told'
FROM findings JOIN run_targets ON (run_id, run_targets.engine) = (first_run_id, findings.engine);

INSERT INTO outbox (destination, kind, subject, campaign, finding_id, sent_at)
SELECT 'unused', 'new', id, 'sql', id, first_seen_at FROM findings;
