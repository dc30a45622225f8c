"""Changing what a user's YAML file says, and nothing else."""

import yaml
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.files.yaml_edit import with_changes

values = st.recursive(
    st.integers(-9, 9) | st.sampled_from(["a", "b: c", "1e3", "true", 0.5, 1e-9, True]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", "*"]), inner),
    max_leaves=8,
)
files = st.fixed_dictionaries({"first": values, "second": values})


@given(files, files)
def test_the_result_says_the_new_values_and_keeps_the_comments(old, new):
    text = f"# top\nkept: 1  # beside\n{yaml.safe_dump(old)}"
    changed = with_changes(text, old | {"kept": 1}, new | {"kept": 1})
    assert yaml.safe_load(changed) == new | {"kept": 1}
    assert "# top\nkept: 1  # beside" in changed


def test_a_value_that_an_alias_shares_changes_in_one_place():
    text = "a: &same {x: 1, y: 2}\nb: *same\nc: {<<: *same}\n"
    old = yaml.safe_load(text)
    new = old | {"a": {"x": 5, "y": 2}, "c": {"x": 1, "y": 7}}
    assert yaml.safe_load(with_changes(text, old, new)) == new


def test_a_default_that_the_file_omits_is_added_alone():
    old = {"a": 1, "section": {"step": 2, "other": None}}
    changed = with_changes("a: 1\n", old, old | {"section": {"step": 1, "other": None}})
    assert yaml.safe_load(changed) == {"a": 1, "section": {"step": 1}}
