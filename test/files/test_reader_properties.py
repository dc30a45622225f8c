"""Properties of the YAML reader and the YAML editor, on generated files."""

import json
import re
from pathlib import Path

import msgspec
import pytest
import yaml
from hypothesis import given, seed
from hypothesis import strategies as st

from sim2real_ros.files import schema, yaml_edit
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.schema import Section


class Joint(Section, frozen=True, kw_only=True):
    name: str
    gain: float | list[float] = 0.0
    count: int = 0
    enabled: bool = False


class Sample(Section, frozen=True, kw_only=True):
    joints: dict[str, Joint]


NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
NAMES = st.from_regex(r"[a-m0-9ë][a-m0-9.ë]{0,6}", fullmatch=True)
JOINTS = st.builds(
    Joint,
    name=NAMES,
    gain=NUMBERS | st.lists(NUMBERS, max_size=3),
    count=st.integers(-(10**9), 10**9),
    enabled=st.booleans(),
)
SAMPLES = st.builds(Sample, joints=st.dictionaries(NAMES, JOINTS, min_size=1, max_size=3))
SUITE = """\
# Above the document.
---
hash: 12e345  # Not a number.
empty:
nothing: null
scenarios:
  # The first.
  - scenario: a
    recurrence: 1  # Counted.
  - &b {scenario: b, recurrence: 010}

# About the keys.
keys: []  # None yet.
again: *b
# The end.
"""


def load(text):
    return schema.load(Path("sample.yaml"), Sample, text.encode())


def as_yaml(sample, flow=False):
    tree = msgspec.to_builtins(sample)
    return yaml.safe_dump(tree, default_flow_style=flow, allow_unicode=True, sort_keys=False)


@seed(1)
@given(SAMPLES, st.booleans(), st.sampled_from(["", "\ufeff"]), st.sampled_from(["\n", "\r\n"]))
def test_what_is_written_is_read_back_with_any_bom_and_line_ending(sample, flow, bom, newline):
    assert load(bom + as_yaml(sample, flow).replace("\n", newline)) == sample
    assert load(msgspec.json.encode(sample).decode()) == sample


@seed(2)
@given(st.from_regex(r"[-+]?([0-9]{1,3}\.?[0-9]{0,3}|\.[0-9]{1,3})([eE][-+]?[0-9])?", fullmatch=True))
def test_the_expected_type_decides_between_a_number_and_a_name(text):
    assert load(f"joints: {{a: {{name: {text}, gain: {text}}}}}").joints["a"] == Joint(
        name=text, gain=float(text)
    )


@seed(3)
@given(st.integers(0, 999), st.integers(0, 999), st.sampled_from(["gain", "count"]))
def test_a_comma_in_a_number_is_refused(whole, rest, key):
    with pytest.raises(InputError, match=rf"sample.yaml:4: `joints.a.{key}` is `{whole},{rest}`"):
        load(f"joints:\n  a:\n    name: a\n    {key}: {whole},{rest}\n")


@seed(4)
@given(SAMPLES, st.data(), st.sampled_from(["count: many", "cuont: 1", "name: again"]))
def test_an_error_names_its_line_and_key(sample, data, mistake):
    lines = as_yaml(sample).splitlines()
    index = data.draw(st.sampled_from([i for i, line in enumerate(lines) if "count:" in line]))
    lines[index] = f"    {mistake}"
    with pytest.raises(InputError, match=rf"sample.yaml:{index + 1}: .*{mistake.partition(':')[0]}`"):
        load("\n".join(lines))


@seed(5)
@given(st.lists(st.tuples(st.sampled_from(["scenarios", "keys", "new"]), st.text("a1 ë#:,'\"-")), max_size=3))
def test_an_edit_adds_its_items_and_changes_nothing_else(additions):
    text, expected = SUITE, yaml.load(SUITE, yaml.BaseLoader)
    for key, name in additions:
        text = yaml_edit.with_item(text, key, {"scenario": name})
        expected.setdefault(key, []).append({"scenario": name})
    assert yaml.load(text, yaml.BaseLoader) == expected
    assert re.findall(r"# [A-Z].*", text) == re.findall(r"# [A-Z].*", SUITE)
    assert "# About the keys.\nkeys:" in text


def test_setting_a_value_keeps_the_rest_of_the_text():
    changed = yaml_edit.with_value(SUITE, "scenarios", ("scenario", "a"), "recurrence", 2.0)
    assert changed == SUITE.replace("recurrence: 1 ", "recurrence: 2 ")


def test_a_file_in_json_stays_json():
    assert json.loads(yaml_edit.with_item('{"format": 1}', "keys", "a")) == {"format": 1, "keys": ["a"]}


@pytest.mark.parametrize(
    "text",
    [
        "keys: [\n  {key: a},  # has left\n  # {key: old},\n  {key: c}  # new\n]\n",
        "# above\n--- # beside\nkeys: []\n",
        "keys:\n- {key: a}\n...\n# after the end\n",
    ],
)
def test_an_edit_loses_no_comment(text):
    edited = yaml_edit.with_item(text, "keys", "added")
    assert [each for each in re.findall("#.*", text) if each not in edited] == []
    assert yaml.safe_load(edited)["keys"][-1] == "added"
