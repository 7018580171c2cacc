"""A script in the place of a coding agent: it turns the behaviour contract into policy.py."""

import json
import os
from pathlib import Path
from typing import Any

brief = Path(os.environ["COUNTERFARM_BRIEF"])
rules = json.loads((brief / "behaviour.json").read_text())["rules"]
operations = json.loads((brief / "interface.json").read_text())["operations"]


def test(condition: dict[str, Any]) -> str:
    fact = "in_stock" if condition["fact"] == "state.stock[sku].sellable" else f"form[{condition['fact']!r}]"
    return f"{fact} {condition['test']} {condition['value']!r}"


def decision(rule: dict[str, Any]) -> dict[str, Any]:
    effects = {effect["field"]: effect for effect in rule["then"]}
    if "error" in effects:
        return {"error": effects["error"]["value"]}
    shelves = ("sellable", "quarantined")
    moves = {shelf: int(effects.get(f"state.stock[sku].{shelf}", {}).get("plus", 0)) for shelf in shelves}
    return {"status": effects["result.status"]["value"], **moves}


def limit(name: str, schema: dict[str, Any]) -> str:
    if "minimum" in schema:
        return f"{schema['minimum']} <= form[{name!r}] <= {schema['maximum']}"
    return f"form[{name!r}] in {schema.get('enum', [False, True])}"


lines = ["def decide(form, in_stock):"]
for rule in (rule for rule in rules if rule["operation"] == "submit_return"):
    lines += [f"    if {' and '.join(map(test, rule['when'])) or True}:  # {rule['id']}"]
    lines += [f"        return {decision(rule)}"]
lines += ["", "", "def inside_boundary(operation, form):"]
for name, operation in operations.items():
    lines += [f"    if operation == {name!r}:"]
    lines += [f"        return {' and '.join(limit(*pair) for pair in operation['arguments'].items())}"]
Path("policy.py").write_text("\n".join(lines) + "\n")
