"""YAML files, pointers into OpenAPI files, and OpenAPI's own keywords."""

import json
import pickle
import warnings
from pathlib import Path

import jsonschema
import pytest
import yaml

import llamacpp_ext as lx
from llamacpp_ext._schema.read.yaml_files import parse_yaml
from llamacpp_ext._spec import as_constraint
from tests.support.schemas import INTEGER, STRING, check

API = """\
openapi: 3.0.3
paths:
  /pets/{id}:
    get:
      responses:
        200:
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Pet'}
components:
  schemas:
    Pet:
      type: object
      required: [id]
      properties:
        id: &id {type: integer, format: int64}
        owner: {<<: *id, minimum: 1, description: Who feeds it}
        kind: {$ref: 'kinds.yml#/Kind'}
        litter:
          type: array
          items: {$ref: '#/components/schemas/Pet'}
    Broken:
      properties:
        name:
          minLength: many
"""
PET = "api.yaml#/components/schemas/Pet"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("api.yaml").write_text(API)
    Path("kinds.yml").write_text("Kind: {enum: [cat, dog]}")
    Path("api.json").write_text(json.dumps(yaml.safe_load(API)))


@pytest.mark.parametrize(
    "path",
    [
        PET,
        "api.json#/components/schemas/Pet",
        "api.yaml#/paths/~1pets~1{id}/get/responses/200/content/application~1json",
        "api.yaml#/paths/~1pets~1%7Bid%7D/get/responses/200/content/application~1json/schema",
    ],
)
def test_a_pointer_picks_one_schema(path):
    good = [{"id": 1}, {"id": 1, "owner": 2, "kind": "cat", "litter": [{"id": 2**63 - 1}]}]
    bad = [{}, {"id": 1, "owner": 0}, {"id": 1, "kind": "ant"}, {"id": 1, "litter": [{"id": 2**63}]}]
    check(Path(path), good, bad)


def test_the_constraint_outlives_its_files_and_describes_only_its_own_schema():
    saved = pickle.dumps(lx.json_schema(Path(PET)))
    for file in list(Path().iterdir()):
        file.unlink()
    pet = pickle.loads(saved)
    assert pet.matches('{"id": 1, "kind": "dog"}') and not pet.matches("{}")
    assert "Who feeds it" in pet.describe() and "name" not in pet.describe()


def test_a_spec_is_told_apart_by_its_pointer_and_by_the_content_of_its_file():
    for text, first, second in [("a: {const: 1}\nb: {const: 2}", "1", "2"), ("a: {const: 3}\nb: {const: 4}", "3", "4")]:
        Path("two.yaml").write_text(text)
        assert as_constraint(Path("two.yaml#/a")).matches(first) and as_constraint(Path("two.yaml#/b")).matches(second)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (Path("api.yaml"), "whole OpenAPI document.* It has #/components/schemas/Pet"),
        (Path("api.yaml#/components/schemas/pet"), "points to nothing. It has #/components/schemas/Pet"),
        (Path("api.yaml#/components/schemas/Broken"), "api.yaml, line 25: #/components/schemas/Broken/properties/name"),
        (Path("api.yaml#/components/schemas"), "line 11: .* no JSON Schema keyword"),
        (Path("api.yaml#/openapi"), "line 1: .* expected a schema"),
        (PET, r"pass Path\("),
        ("type: object\nproperties: {}", "YAML"),
    ],
)
def test_a_wrong_pointer_is_explained(source, message):
    with pytest.raises(lx.ConstraintError, match=message):
        lx.json_schema(source)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("enum: [NO, on, 12:30, 2024-01-01, 1_000]", {"enum": ["NO", "on", "12:30", "2024-01-01", "1_000"]}),
        ("enum: [~, True, 010, 0x10, 1e3, .5, '1']", {"enum": [None, True, 10, 16, 1000, 0.5, "1"]}),
        ("{type: string, enum: [1.10, 007, true]}", {"type": "string", "enum": ["1.10", "007", "true"]}),
        ("{required: [404, no], properties: {404: {}}}", {"required": ["404", "no"], "properties": {"404": {}}}),
        ("{type: [string, null], nullable: yes}", {"type": ["string", "null"], "nullable": True}),
        ("const: {nullable: yes, type: 1}", {"const": {"nullable": "yes", "type": 1}}),
        ("properties: {type: {const: 1}, required: true}", {"properties": {"type": {"const": 1}, "required": True}}),
        ("%YAML 1.2\n---\npattern: >-\n  ^a\n  b$\n...\n", {"pattern": "^a b$"}),
    ],
)
def test_yaml_is_read_as_its_author_meant(text, meant):
    assert parse_yaml(text, "file") == meant


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("flow", [False, True])
def test_a_dumped_schema_has_the_grammar_of_its_json(encoding, flow):
    schema = {"properties": {"größe": {"enum": ["no", "1", 1.5, None, "a: b\n"]}, "null": {"maximum": 1e-7}}}
    text = yaml.safe_dump(schema, sort_keys=False, allow_unicode=True, default_flow_style=flow)
    Path("s.YML").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert lx.json_schema(Path("s.YML")).to_gbnf() == lx.json_schema(json.dumps(schema)).to_gbnf()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "line 1: the text is empty"),
        ("type: object\nproperties:\n\ta: {}", "line 3: .*not tabs"),
        ("type: string\ntype: integer", "line 2: the key 'type' is given twice"),
        ("type: string\n---\ntype: integer", "line 3: a second YAML document"),
        ("const: !!python/name:os.getcwd", "line 1: the tag"),
        ("&a {items: *a}", r"For recursion use \$ref"),
        ("- cat\n- dog", "use choice"),
        ("maximum: .nan", "expected a number"),
    ],
)
def test_bad_yaml_is_refused_with_its_line(text, message):
    Path("s.yaml").write_text(text)
    with pytest.raises(lx.ConstraintError, match=message):
        lx.json_schema(Path("s.yaml"))


def test_aliases_that_double_are_read_once():
    lines = [f"  d{n + 1}: &d{n + 1} {{properties: {{a: *d{n}, b: *d{n}}}}}" for n in range(60)]
    Path("s.yaml").write_text("\n".join(["$defs:", "  d0: &d0 {const: 0}", *lines, "items: *d60"]))
    assert lx.json_schema(Path("s.yaml")).matches('[{"a": {"b": {}}}]')


@pytest.mark.parametrize(
    ("name", "low", "high"), [("int32", -(2**31), 2**31 - 1), ("int64", -(2**63), 2**63 - 1), ("uint8", 0, 255)]
)
def test_integer_formats_are_bounds(name, low, high):
    check({**INTEGER, "format": name}, [low, 0, high], [low - 1, high + 1])
    check({**INTEGER, "format": name, "minimum": 5}, [5, high], [4, high + 1])
    check({**INTEGER, "format": name}, [high + 1], ignore=["format"])
    check({**STRING, "format": name}, ['"anything"'])


@pytest.mark.parametrize("other", [{"format": "int64"}, {"minimum": 0}])
def test_an_integer_format_never_makes_a_branch_fail(other):
    schema = {**INTEGER, "oneOf": [{"format": "int32", "maximum": 2**40}, {**other, "multipleOf": 2}]}
    constraint, validator = lx.json_schema(schema), jsonschema.Draft202012Validator(schema)
    assert constraint.matches("1") and constraint.matches(str(2**41))
    assert not validator.is_valid(2**32) and not constraint.matches(str(2**32))


@pytest.mark.parametrize("values", [{"enum": ["a"]}, {"const": "a"}])
def test_nullable_beside_values_that_lack_null_gives_a_warning(values):
    with pytest.warns(UserWarning, match="#/items/nullable: has no effect"):
        check({"items": {**STRING, **values, "nullable": True}}, [["a"]], [[None]])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check({**STRING, "enum": ["a", None], "nullable": True}, ["null"])
