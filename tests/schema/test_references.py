"""References and drafts."""

import json
import pickle
import re

import pytest

import llamacpp_ext as lx
from tests.support.schemas import INTEGER, STRING, check, record

DRAFT_4, DRAFT_6, DRAFT_7 = (f"http://json-schema.org/draft-0{number}/schema#" for number in (4, 6, 7))
DRAFT_2019, DRAFT_2020 = (f"https://json-schema.org/draft/{date}/schema" for date in ("2019-09", "2020-12"))


@pytest.mark.parametrize("reference", ["#/x/a~1b~0c/1", "#/x/a~1b%7E0c/1", "#anchor", "other", "urn:example:number"])
def test_ways_to_name_a_subschema(reference):
    named = {"a": {"$anchor": "anchor", **INTEGER}, "b": {"$id": "other", **INTEGER}}
    named["c"] = {"$id": "urn:example:number", **INTEGER}
    schema = {"$id": "https://example.com/root", "$ref": reference, "$defs": named, "x": {"a/b~c": [STRING, INTEGER]}}
    check(schema, ["1"], ['"a"'])


@pytest.mark.parametrize(
    ("draft", "applies"), [(DRAFT_4, False), (DRAFT_6, False), (DRAFT_7, False), (DRAFT_2019, True), (None, True)]
)
def test_siblings_of_a_reference_apply_from_2019(draft, applies):
    schema = {"$schema": draft, "definitions": {"a": INTEGER}, "$ref": "#/definitions/a", "minimum": 5}
    assert lx.json_schema(schema).matches("1") is not applies


def test_draft_4():
    schema = {"$schema": DRAFT_4, "definitions": {"a": {"id": "#small", "maximum": 3, "exclusiveMaximum": True}}}
    check({**schema, "items": [{"$ref": "#small"}], "additionalItems": False}, [[2]], [[3], [1, 1]])


def test_a_pointer_from_the_root_works_below_an_identifier():
    inner = {"id": "https://example.com/inner", "items": {"$ref": "#/definitions/a"}}
    check({"$schema": DRAFT_4, "definitions": {"a": INTEGER}, "items": inner}, [[[1]]], [[[""]]])


@pytest.mark.filterwarnings("ignore:.*is not a keyword of draft")
def test_a_later_keyword_narrows_an_older_draft_but_never_fails_a_subschema():
    check({"$schema": DRAFT_4, "const": 1}, ["1"], ["2"])
    check({"$schema": DRAFT_4, "not": {"type": "integer", "const": 1}}, ['"a"'], ["1", "2"])
    check({"oneOf": [{"type": "object"}, {"dependencies": {"a": ["b"]}}]}, ["1"], [{"a": 1}])
    check({"$schema": DRAFT_6, "if": INTEGER, "then": False}, ["1"])


@pytest.mark.parametrize(
    ("draft", "anchor", "reference"),
    [
        (DRAFT_2019, {"$recursiveAnchor": True}, {"$recursiveRef": "#"}),
        (DRAFT_2020, {"$dynamicAnchor": "node"}, {"$dynamicRef": "#node"}),
    ],
)
def test_dynamic_references_lead_to_the_outermost_anchor(draft, anchor, reference):
    tree = {"$id": "tree", **anchor, **record(child=reference)}
    base = {"$schema": draft, "$id": "https://example.com/strict", "$defs": {"tree": tree}, "$ref": "tree"}
    loose = {"child": {"other": 1}}
    check({**base, **anchor, "unevaluatedProperties": False}, [{"child": {"child": {}}}], [loose], extra_keys=True)
    check({**base, "unevaluatedProperties": False}, [loose], [{"other": 1}], extra_keys=True)


@pytest.fixture
def folder(tmp_path):
    files = {
        "order.json": {"$id": "https://example.com/order.json", **record("a", a={"$ref": "parts/item.json#/$defs/i"})},
        "parts/item.json": {"$defs": {"i": record("n", n={"$ref": "../count.json"}, o={"$ref": "../order.json"})}},
        "count.json": INTEGER,
    }
    for name, schema in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(schema, indent=1))
    return tmp_path


def test_neighbouring_files(folder):
    check(folder / "order.json", [{"a": {"n": 1, "o": {"a": {"n": 2}}}}], [{"a": {"n": ""}}])


def test_a_pickle_carries_the_neighbouring_files(folder):
    data = pickle.dumps(lx.json_schema(folder / "order.json"))
    (folder / "count.json").unlink()
    assert pickle.loads(data).matches('{"a": {"n": 1}}')


def test_an_error_in_a_neighbour_names_its_file_and_line(folder):
    (folder / "count.json").write_text('{\n"type": "int"}')
    with pytest.raises(lx.ConstraintError, match=re.escape("count.json, line 2: count.json#/type: 'int' is not")):
        lx.json_schema(folder / "order.json")


def test_only_a_path_has_neighbours(folder, monkeypatch):
    monkeypatch.chdir(folder)
    with pytest.raises(lx.ConstraintError, match="Pass a Path"):
        lx.json_schema({"$ref": "count.json"})


def test_an_unknown_uri_is_refused(folder):
    (folder / "remote.json").write_text('{"$ref": "https://example.invalid/count.json"}')
    with pytest.raises(lx.ConstraintError, match="nothing is fetched"):
        lx.json_schema(folder / "remote.json")
