"""Hunts PowerSync 0.36.0, minimizes its division bug, and proves that 0.37.0 fixes it.

The new receipt is compared with the one beside this file. With --write it replaces that one.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

BASE, HEAD = "powersync@0.36.0", "powersync@0.37.0"
HUNT = ("--contract", "arithmetic", "--seeds", "0..100")
RECEIPT = Path(__file__).with_name("powersync-division.receipt.json")
# The witness and the bounds may change with the generator. These never may.
LASTING = ("verdict", "base", "head", "sources", "witness")


def counterfarm(*arguments: str | Path, capture: bool = False) -> subprocess.CompletedProcess[bytes]:
    command = [sys.executable, "-m", "counterfarm.cli", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE if capture else None)


def division_witness(folder: Path) -> Path:
    """The hunt finds several bugs. This picks the shortest wrong quotient that head gets right."""
    hunt = counterfarm("hunt", "--target", BASE, *HUNT, "--out", folder, "--json", capture=True)
    if hunt.returncode != 1:
        sys.exit(f"The hunt of {BASE} ended with status {hunt.returncode}, and no witness.")
    paths = (Path(path) for finding in json.loads(hunt.stdout)["findings"] for path in finding["variants"])
    bundles = {path: json.loads(path.read_bytes()) for path in paths}
    for path in sorted(bundles, key=lambda path: len(str(bundles[path]["trace"]))):
        divides = " / " in bundles[path]["steps"][-1]["text"]
        silent = bundles[path]["mismatch"]["kind"] != "error_asymmetry"
        if divides and silent and counterfarm("replay", path, "--target", HEAD, capture=True).returncode == 0:
            return path
    sys.exit(f"The hunt of {BASE} found no wrong division that {HEAD} gets right.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="replace the committed receipt")
    write = parser.parse_args().write
    with tempfile.TemporaryDirectory() as scratch:
        folder, receipt = Path(scratch), Path(scratch, RECEIPT.name)
        witness = division_witness(folder)
        counterfarm("replay", witness)
        proof = counterfarm("prove", "fix", witness, "--head", HEAD, "--out", folder, "--receipt", receipt)
        if proof.returncode:
            sys.exit(proof.returncode)
        if write:
            shutil.copyfile(receipt, RECEIPT)
            print(f"Wrote {RECEIPT}.")
            return
        new, committed = (json.loads(path.read_bytes()) for path in (receipt, RECEIPT))
    if changed := [key for key in LASTING if new[key] != committed[key]]:
        sys.exit(f"The new receipt differs from {RECEIPT.name} in: {', '.join(changed)}.")
    print(f"The new receipt agrees with {RECEIPT.name} in: {', '.join(LASTING)}.", flush=True)
    sys.exit(counterfarm("prove", "check", RECEIPT).returncode)


if __name__ == "__main__":
    main()
