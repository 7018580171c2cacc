import math

import pytest

from counterfarm.engine.errors import InputError
from counterfarm.engine.model.value_classes import VALUE_CLASSES, value_classes
from counterfarm.hunting.differences import read_differences


def read(folder, needs):
    (folder / "ours.yaml").write_text(f"differences:\n  - name: 1.10\n    reason: NO\n    needs: {needs}\n")
    [difference] = read_differences(folder / "ours.yaml")
    return difference


def test_needs_are_spelled_as_essentials_are(tmp_path):
    difference = read(tmp_path, "[UPPER | lower, text:non-ascii, null, addItem()]")
    assert difference.needs == ("upper|lower", "text:non-ascii", "null", "addItem()")
    assert (difference.name, difference.reason) == ("1.10", "NO")


def test_a_misspelt_need_is_refused_in_a_few_lines_that_say_where_the_choices_are(tmp_path):
    with pytest.raises(InputError, match=r'ours.yaml:4: .*"lowr". Did you mean "lower"\?') as refusal:
        read(tmp_path, "[upper|lowr]")
    advice = str(refusal.value).partition("?")[2]
    assert "constructs.md" in advice and "text:non-ascii" in advice and len(advice) < 300


@pytest.mark.parametrize("format", ["0", "2", '"2"'])
def test_an_unknown_format_is_refused(tmp_path, format):
    (tmp_path / "ours.yaml").write_text(f"format: {format}\ndifferences: []\n")
    with pytest.raises(InputError, match=r"ours.yaml:1: format"):
        read_differences(tmp_path / "ours.yaml")


def test_every_class_of_value_may_be_needed():
    values = [None, True, b"", 0, -(2**60), 0.0, -0.5, math.inf, "", " -1\n😀%\\'A"]
    assert {name for value in values for name in value_classes(value)} == set(VALUE_CLASSES)
