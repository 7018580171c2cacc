"""How pages spell values and line up answers."""

import pytest
from markupsafe import Markup

from counterfarm.dashboards.alignment import MAX_ROWS, align, align_values
from counterfarm.dashboards.visible import visible, visible_code, visible_lines, visible_value
from counterfarm.engine.model.comparison import Comparison


def test_no_two_values_look_alike():
    values = [
        None,
        "NULL",
        1,
        1.0,
        True,
        "1",
        b"1",
        0.0,
        -0.0,
        float("nan"),
        "",
        " ",
        "a",
        "a ",
        "a\0",
        "a\u200b",
    ]
    values += ["é", "e\u0301", "a b", "a  b", "a\xa0b", "\n", "\r", "\ud800", [1], {"a": 1}]
    seen = [Markup(visible_value(value)).striptags() for value in values]
    assert len(set(seen)) == len(values)
    assert all(text.isprintable() for text in seen)


@pytest.mark.parametrize(
    "typed",
    [
        "हिन्दी में क्\u200dष",
        "ภาษาไทยที่นี่",
        "می\u200cخواهم",
        "Vie\u0323\u0302t",
        "\u26a0\ufe0f 1\ufe0f\u20e3 \U0001fa77",
        "\U0001f469\U0001f3fd\u200d\U0001f4bb \u2764\ufe0f\u200d\U0001f525",
        "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    ],
)
def test_prose_reads_as_it_was_typed(typed):
    assert visible(typed) == visible_lines(typed) == typed


@pytest.mark.parametrize("hidden", "\u202e\u2066\u200b\u200d\ufe0f\u034f\u3164\ufeff\U000e0041")
def test_an_invisible_character_is_marked_in_prose_and_in_a_witness(hidden):
    text = f"a{hidden}b"
    for shown in (visible(text), visible_value(text), visible_code(f"SELECT '{text}'", "script")):
        assert hidden not in shown and f">U+{ord(hidden):04X}<" in shown


def test_a_value_keeps_its_scripts_marks_and_shows_all_that_could_hide_a_difference():
    assert visible_value("हिन्दी") == "'हिन्दी'"
    for value in ("i\u0307", "\u212b", "\u0958", "\u2764\ufe0f", "क्\u200dष"):
        assert "U+" in visible_value(value)


@pytest.mark.parametrize(
    ("expected", "actual", "pairs"),
    [
        ([(1,), (2,)], [(2,), (1,)], [((1,), (1,), set()), ((2,), (2,), set())]),
        ([(1,), (1,)], [(1,)], [((1,), (1,), set()), ((1,), None, set())]),
        ([(1, "a")], [(2, "b"), (1, "x")], [((1, "a"), (1, "x"), {1}), (None, (2, "b"), set())]),
        ([(1, True)], [(1.0, 1)], [((1, True), (1.0, 1), {0})]),
    ],
)
def test_rows_line_up_as_the_oracle_compares_them(expected, actual, pairs):
    table = align(expected, actual, Comparison(), by_position=False)
    assert [(pair.expected, pair.actual, pair.differing) for pair in table.pairs] == pairs


def test_a_long_answer_keeps_the_row_that_differs():
    rows = [(number,) for number in range(500)]
    table = align(rows, rows[:-1], Comparison(), by_position=False)
    assert (table.pairs[-1].expected, table.pairs[-1].actual, table.left_out) == (
        (499,),
        None,
        500 - MAX_ROWS,
    )


def test_nested_values_differ_leaf_by_leaf():
    table = align_values({"ok": True, "items": [{"n": 1}, 2]}, {"items": [{"n": 1}], "ok": 1})
    assert [pair.path for pair in table.pairs if not pair.same] == [".ok", ".items[1]"]
