"""Short ways to write schemas, and to say what they match."""

import json

import llamacpp_ext as lx

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def check(schema, accept=(), reject=(), **options):
    """A str is JSON text. Anything else is a value."""
    constraint = lx.json_schema(schema, **options)
    for expected, instances in [(True, accept), (False, reject)]:
        for instance in instances:
            text = instance if isinstance(instance, str) else json.dumps(instance, ensure_ascii=False)
            assert constraint.matches(text) is expected, text
