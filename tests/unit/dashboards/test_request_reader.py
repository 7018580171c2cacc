"""How a query or a form becomes a struct."""

from typing import Annotated

import pytest
from msgspec import Meta, Struct
from werkzeug.datastructures import MultiDict

from counterfarm.corpus.tables import FindingState
from counterfarm.dashboards.incoming import from_fields
from counterfarm.engine.errors import InputError


class Wanted(Struct):
    state: Annotated[tuple[FindingState, ...], Meta(description="Any of these.")] = ()
    seed: int | None = None
    page: Annotated[int, Meta(ge=1, le=1000)] = 1


def test_a_list_takes_every_value_of_a_repeated_field():
    fields = MultiDict([("state", "open"), ("state", ""), ("state", " fixed"), ("seed", "")])
    assert from_fields(Wanted, fields) == Wanted((FindingState.OPEN, FindingState.FIXED))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ([("seed", "abc")], 'seed: "abc" is not valid. Give a whole number.'),
        ([("page", "0")], 'page: "0" is not valid. Give a whole number from 1 to 1,000.'),
        ([("seed", "1"), ("seed", "2")], "seed: it is given 2 times, and takes one value."),
        ([("sede", "")], 'unknown parameter "sede". Did you mean "seed"? This request takes state, seed,'),
        (
            [("state", "open"), ("state", "fixd")],
            'state: unknown choice "fixd". Did you mean "fixed"? Choose from open, accepted,',
        ),
    ],
)
def test_a_refusal_names_the_field_and_what_would_do(fields, message):
    with pytest.raises(InputError) as refusal:
        from_fields(Wanted, MultiDict(fields))
    assert str(refusal.value).startswith(message)
