"""Peak memory of `corpus release`, `export` and `import` on a large corpus, and on a tenth of it.

Real witnesses from a short hunt on mutants are copied under new ids until the farm holds enough.
Exits 1 if an export needs 300 MB or more.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
from itertools import cycle
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace
from sqlalchemy import func, insert, select

from counterfarm.corpus.contracts import store_contract
from counterfarm.corpus.database import Database
from counterfarm.corpus.findings import set_best_witness, witness_bundle
from counterfarm.corpus.tables import Finding, Variant, Witness
from counterfarm.engine.loading.bundle_file import decode_bundle
from counterfarm.engine.model import values
from counterfarm.engine.model.bundle import Bundle, encode_bundle
from counterfarm.hunting.hunt import Hunt, run_hunt
from counterfarm.toolbox.servers import Postgres

LIMIT_MB = 300
VARIANTS = 10
# This many of them keep their unshrunk trace, which is nearly all of a bundle.
WHOLE = 2
# Linux hands a parent's peak down to its child, so each command is started from a small process of its own.
LAUNCHER = """
import resource, subprocess, sys
command = [sys.executable, "-m", "counterfarm.cli", *sys.argv[1:]]
subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6, usage.ru_utime + usage.ru_stime)
"""


def real_witnesses() -> list[Bundle]:
    """The smaller half, which keeps the whole corpus near half a gigabyte."""
    result = run_hunt(Hunt(target="mutant:lost-upsert+real-division+unsigned-cast", seeds=range(40)))
    found = sorted((best.bundle for best in result.report.witnesses.values()), key=size_of)
    return found[: len(found) // 2 + 1]


def size_of(bundle: Bundle) -> int:
    return len(encode_bundle(bundle))


class Mould:
    """Casts valid copies of a bundle. Encoding each afresh would take longer than all that is measured."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        document = values.loads(encode_bundle(bundle))
        self._fields = {key: values.dumps(value) for key, value in document.items() if key != "digest"}

    def cast(self, identity: str, variant: str) -> tuple[Bundle, str, bytes]:
        mark = replace(self.bundle.fingerprint, identity=identity, variant=variant)
        target = replace(self.bundle.target, version=f"{identity}.{variant}")
        copy = replace(self.bundle, fingerprint=mark, target=target)
        changed = {"id": copy.id, "fingerprint": to_builtins(mark), "target": to_builtins(target)}
        fields = self._fields | {key: values.dumps(value) for key, value in changed.items()}
        body = ",".join(f'"{key}":{text}' for key, text in sorted(fields.items()))
        digest = hashlib.sha256(f"{{{body}}}".encode()).hexdigest()
        return copy, changed["id"], f'{{{body},"digest":"sha256:{digest}"}}'.encode()


def fill(database: Database, samples: list[Bundle], numbers: range) -> None:
    whole = cycle(map(Mould, samples))
    short = cycle(Mould(replace(sample, original=sample.trace)) for sample in samples)
    with database.begin() as session:
        digests = {sample.contract.name: store_contract(session, sample.contract) for sample in samples}
        for number in numbers:
            identity, witnesses, variants = f"{number:012x}", [], []
            for place in range(VARIANTS):
                variant = f"{place:012x}"
                bundle, witness, data = next(whole if place < WHOLE else short).cast(identity, variant)
                target, contract = bundle.target, bundle.contract.name
                variants.append(
                    {"identity": identity, "id": variant, "finding_id": identity}
                    | {"title": bundle.fingerprint.title, "witness_id": witness}
                    | {"kind": bundle.mismatch.kind, "contract": contract, "severity": "wrong_result"}
                )
                witnesses.append(
                    {"id": witness, "identity": identity, "variant": variant, "bundle": data}
                    | {"engine": target.engine, "version": target.version, "contract": contract}
                    | {"contract_digest": digests[contract], "operations": len(bundle.trace.operations)}
                )
                if place == 0:
                    versions = {"first_version": target.version, "failing_version": target.version}
                    finding = Finding(id=identity, engine=target.engine, target=target.spec, **versions)
                    set_best_witness(finding, bundle)
                    session.add(finding)
            session.flush()
            session.execute(insert(Witness), witnesses)
            session.execute(insert(Variant), variants)
        assert witness_bundle(session, witness) == decode_bundle(encode_bundle(bundle))


def measure(label: str, url: str, *arguments: str | Path) -> float:
    command = [sys.executable, "-c", LAUNCHER, "corpus", *arguments]
    environment = os.environ | {"COUNTERFARM_DATABASE_URL": url}
    printed = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout
    megabytes, seconds = map(float, printed.split())
    print(f"  {label:<20}{megabytes:6.0f} MB{seconds:8.1f} CPU-seconds", flush=True)
    return megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--findings", type=int, default=5000, help=f"each with {VARIANTS} witnesses")
    parser.add_argument("--import", dest="imports", action="store_true", help="measure that too (slow)")
    options = parser.parse_args()
    samples, peaks, filled = real_witnesses(), [], 0
    with Postgres() as server, tempfile.TemporaryDirectory() as scratch:
        url = server.create_database("corpus")
        database = Database(url, pooled=False)
        database.migrate()
        for findings in (options.findings // 10, options.findings):
            fill(database, samples, range(filled, findings))
            filled = findings
            with database.begin() as session:
                size = session.execute(select(func.sum(func.length(Witness.bundle)))).scalar_one()
            print(
                f"{findings:,} findings, {findings * VARIANTS:,} witnesses, {size / 1e6:,.0f} MB of bundles"
            )
            measure("release", url, "release")
            for name in ("corpus.tar.gz", "corpus.zip", "corpus"):
                place = Path(scratch, str(findings), name)
                peaks.append(
                    measure(f"export {''.join(place.suffixes) or 'folder'}", url, "export", "--out", place)
                )
            if options.imports:
                empty = server.create_database(f"empty_{findings}")
                Database(empty, pooled=False).migrate()
                measure("import", empty, "import", Path(scratch, str(findings), "corpus.tar.gz"))
    print(f"The largest export took {max(peaks):.0f} MB, and the limit is {LIMIT_MB}.")
    sys.exit(max(peaks) >= LIMIT_MB)


if __name__ == "__main__":
    main()
