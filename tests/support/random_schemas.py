"""Random JSON Schemas and values, over so few keys and scalars that they often meet."""

import json
import re

import jsonschema
import referencing

KEYS = ["a", "b", "c", "ab", "x1"]
SCALARS = [None, True, False, 0, 1, 2, 3, -1, 6, 1.5, "", "a", "b", "ab", "x1", "abc"]
PATTERNS = ["^a", "b$", "a", "^[ab]+$", "[0-9]", "^.$", "^x"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
DRAFTS = {
    "4": "http://json-schema.org/draft-04/schema#",
    "7": "http://json-schema.org/draft-07/schema#",
    "2019": "https://json-schema.org/draft/2019-09/schema",
    "2020": "https://json-schema.org/draft/2020-12/schema",
}

_BY_TYPE = {
    "number": ["minimum", "maximum", "exclusiveMinimum", "multipleOf"],
    "string": ["minLength", "maxLength", "pattern"],
    "array": ["items", "items", "prefixItems", "minItems", "maxItems", "contains", "uniqueItems", "unevaluatedItems"],
    "object": [
        *["properties", "required"] * 3,
        *["additionalProperties", "patternProperties", "propertyNames", "minProperties", "maxProperties"],
        *["dependentRequired", "dependentSchemas", "unevaluatedProperties"],
    ],
}
_IN_PLACE = ["allOf", "anyOf", "oneOf", "oneOf", "not", "if"]
_LEFT_OUT = {
    "4": {"unevaluatedItems", "unevaluatedProperties", "contains", "propertyNames", "if", "const"},
    "7": {"unevaluatedItems", "unevaluatedProperties"},
    "2019": {"unevaluatedItems", "unevaluatedProperties"},  # jsonschema departs from this draft on both.
    "2020": set(),
}


def random_value(rng, depth=2):
    kind = rng.randrange(5) if depth else 0
    if kind < 2:
        return rng.choice(SCALARS)
    if kind == 2:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return {key: random_value(rng, rng.randrange(depth)) for key in rng.sample(KEYS, rng.randrange(4))}


def random_schema(rng, draft="2020"):
    focus = rng.choice([*_BY_TYPE, "object", "object", "array"])
    schema = _Maker(rng, draft).schema(rng.choice([1, 2, 2, 3]), focus, nested=False)
    return {"$schema": DRAFTS[draft], **({"type": focus} if rng.random() < 0.7 else {}), **schema}


class _Maker:
    def __init__(self, rng, draft):
        self.rng, self.draft = rng, draft

    def schema(self, depth, focus, nested):
        rng, schema = self.rng, {}
        keywords = [*_BY_TYPE[focus], *_IN_PLACE * (depth > 0), "type", rng.choice(["enum", "const", "type"])]
        for keyword in rng.choices(keywords, k=rng.randint(1, 3)):
            if keyword not in _LEFT_OUT[self.draft]:
                schema.update(self.keyword(keyword, depth, focus, nested))
        return schema

    def child(self, depth):
        rng, roll = self.rng, self.rng.random()
        if roll < 0.15:
            return rng.choice([{}, {"not": {}}] if self.draft == "4" else [True, False])
        if roll < 0.22:
            return {"$ref": "#"}
        if roll < 0.45:
            return {"enum": rng.sample(SCALARS[3:], rng.randint(1, 3))}
        if roll < 0.7 or depth <= 0:
            return {"type": rng.choice(TYPES)}
        return self.schema(depth - 1, rng.choice(list(_BY_TYPE)), nested=True)

    def keyword(self, keyword, depth, focus, nested):
        rng, old = self.rng, self.draft in ("4", "7")

        def same():
            return self.schema(depth - 1, focus, nested)

        def keys():
            return rng.sample(KEYS, rng.randint(1, 2))

        match keyword:
            case "type":
                value = rng.choice([focus, rng.sample(TYPES, 3)])
            case "enum":
                value = list({json.dumps(v): v for v in (random_value(rng) for _ in range(3))}.values())
            case "const":
                value = random_value(rng)
            case "exclusiveMinimum" if self.draft == "4":
                return {"minimum": rng.choice([0, 1]), keyword: True}
            case "minimum" | "maximum" | "exclusiveMinimum":
                value = rng.choice([-1, 0, 1, 1.5, 3, 10])
            case "multipleOf":
                value = rng.choice([0.5, 2, 3])
            case "pattern":
                value = rng.choice(PATTERNS)
            case "uniqueItems":
                return {keyword: True, "items": {"enum": rng.sample(SCALARS[3:], 3)}}
            case "prefixItems":
                prefix = [self.child(depth) for _ in range(rng.randint(1, 2))]
                if self.draft != "2020":
                    return {"items": prefix, "additionalItems": self.child(depth)}
                value = prefix
            case "contains":
                counts = {} if old else {name: rng.randrange(3) for name in ("minContains", "maxContains")}
                return {keyword: self.child(depth), **{k: v for k, v in counts.items() if rng.random() < 0.4}}
            case "properties":
                value = {key: self.child(depth) for key in rng.sample(KEYS, rng.randint(1, 3))}
            case "patternProperties":
                value = {pattern: self.child(depth) for pattern in rng.sample(PATTERNS, rng.randint(1, 2))}
            case "required":
                value = keys()
            case "propertyNames":
                value = rng.choice([{"enum": rng.sample(KEYS, 3)}, {"pattern": rng.choice(PATTERNS)}, {"maxLength": 1}])
            case "dependentRequired" | "dependentSchemas":
                value = {key: keys() if keyword == "dependentRequired" or depth <= 0 else same() for key in keys()}
                if old or (keyword == "dependentSchemas" and depth <= 0):
                    return {"dependencies" if old else "dependentRequired": value}
            case "allOf" | "anyOf" | "oneOf":
                value = [same() for _ in range(rng.choice([2, 3, 5]) if depth == 1 else 2)]
            case "not":
                value = same()
            case "if":
                return {name: same() for name in ["if", *rng.sample(["then", "else"], rng.randint(1, 2))]}
            case _ if re.match("min|max", keyword):
                value = rng.randrange(4)
            case _:
                value = self.child(depth)
        return {keyword: value}


def validator_for(schema):
    """With an empty registry, so that it never fetches a reference."""
    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    return kind(schema, registry=referencing.Registry())
