"""The feature that guidance can aim at: two constructs in one statement."""

_PREFIX = "pair: "
_JOINT = " with "


def pair_feature(first: str, second: str) -> str:
    return _PREFIX + _JOINT.join(sorted((first, second)))


def constructs_of(feature: str) -> tuple[str, ...]:
    """The two constructs of a pair, or none for any other feature."""
    return tuple(feature.removeprefix(_PREFIX).split(_JOINT)) if feature.startswith(_PREFIX) else ()
