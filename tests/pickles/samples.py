"""A constraint of every kind, with a text and its value. Version 0.1.0 pickled them as `version-1-samples.pickle`."""

import re
import string
from decimal import Decimal
from http import HTTPStatus

import interegular

import llamacpp_ext as lx
from llamacpp_ext._quotes import bind


def samples(folder):
    (folder / "main.json").write_text('{"type": "array", "items": {"$ref": "item.json"}}')
    (folder / "item.json").write_text('{"enum": [1, 2]}')
    (folder / "main.lark").write_text('%import .letters.A\npair: A "b"')
    (folder / "letters.lark").write_text('A: "a"')
    options = {"whitespace": "compact", "extra_keys": True, "max_digits": 3, "ignore": ["format"]}
    wrapped = '{"name": "n", "schema": {"properties": {"a": {"type": "integer"}}}}'
    exact = {"type": "number", "maximum": Decimal("0.30000000000000000001")}
    tools = [string.capwords, {"name": "f", "parameters": {"type": "object"}}]
    call = '{"name": "capwords", "arguments": {"s": "x"}}'
    return [
        (lx.json_schema(folder / "main.json"), "[2]", [2]),
        (lx.json_schema(wrapped, **options), '{"a":123,"b":1}', {"a": 123, "b": 1}),
        (lx.json_schema(exact), "0.25", 0.25),
        (lx.json_schema(tuple[int, HTTPStatus], **options), "[1,404]", (1, HTTPStatus.NOT_FOUND)),
        (lx.regex(re.compile("a+", re.IGNORECASE)), "aA", "aA"),
        (lx.fsm(interegular.parse_pattern("a|bc").to_fsm()), "bc", "bc"),
        (lx.gbnf('root ::= root "a" | "b"'), "baa", "baa"),
        (lx.choice(HTTPStatus, leading_space=True), " 200", HTTPStatus.OK),
        (lx.dynamic({"": ["a"]}.get), "a", "a"),
        (lx.sequence("=", lx.any_of("no", lx.json_schema(int))), "=7", ("=", 7)),
        (lx.thinking(list[int], start=None, end="|", max_tokens=3), "hm|[1]", [1]),
        (lx.tools(tools), call, {"name": "capwords", "arguments": {"s": "x"}}),
        (lx.lark(folder / "main.lark", start="pair"), "ab", "ab"),
        (lx.quote("to be or not"), "be or", "be or"),
        (bind(lx.json_schema(list[lx.Quote]), "to be"), '["be"]', ["be"]),
        (lx.repeat(lx.json_schema(int), min=1, max=3, separator=";"), "1;2", [1, 2]),
    ]


def vocabulary():
    return lx.Vocabulary([b"a", b"b", None, None], end_tokens=[2], special_tokens={"<s>": 3})
