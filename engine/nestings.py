"""The feature that guidance aims at: one construct directly inside another."""

_PREFIX = "nesting: "
_JOINT = " in "


def nesting_feature(inner: str, outer: str) -> str:
    return f"{_PREFIX}{inner}{_JOINT}{outer}"


def constructs_of(feature: str) -> tuple[str, ...]:
    """The two constructs of a nesting, or none for any other feature."""
    return tuple(feature.removeprefix(_PREFIX).split(_JOINT)) if feature.startswith(_PREFIX) else ()
