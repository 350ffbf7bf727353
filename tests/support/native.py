"""Builds C programs against the core, and writes grammars for them to run."""

import os
import random
import subprocess

import llamacpp_ext as lx
from llamacpp_ext._grammar.export.embedded import embed

from .data import ROOT
from .grammars import Raw, random_grammar

CORE = sorted((ROOT / "native").glob("*.c"))
EXERCISE = ROOT / "tests" / "native" / "exercise.c"
HARNESS = ROOT / "tests" / "native" / "harness.c"
PLUGIN_PARTS = sorted((ROOT / "native" / "llama" / "plugin").glob("*.c"))
PLUGIN_TARGET = ROOT / "scripts" / "fuzz" / "plugin_target.c"
RECORD = {
    "type": "object",
    "properties": {
        "a": {"type": "string", "minLength": 2, "maxLength": 9},
        "b": {"type": "array", "items": {"enum": ["a", "be", 1]}, "uniqueItems": True, "minItems": 2},
        "t": {"anyOf": [{"$ref": "#"}, {"type": "string", "pattern": "^[a-e]+ .{2,4}$"}, {"type": "number"}]},
    },
    "required": ["a", "b"],
}
REMEMBERING = {
    "type": "object",
    "properties": {
        "a": {"type": "array", "uniqueItems": True, "minItems": 3},
        "b": {"type": "array", "items": {"enum": [f"a{n}" for n in range(140)]}, "uniqueItems": True, "minItems": 4},
        "c": {"type": "array", "items": {"type": "string"}, "uniqueItems": True},
    },
    "required": ["a", "b", "c"],
}


def build(output, sources, *flags, compiler=None, core=CORE):
    compiler = compiler or os.environ.get("CC", "cc")
    include = [f"-I{ROOT / 'native'}", f"-I{EXERCISE.parent}"]
    subprocess.run(
        [compiler, "-std=c11", "-g", *include, *core, *sources, *flags, "-pthread", "-o", output], check=True
    )
    return output


def write_programs(folder, random_count):
    """A record that uses most kinds of node comes first."""
    rng = random.Random(0)
    constraints = [
        lx.json_schema(RECORD, extra_keys=True),
        lx.json_schema(True),
        lx.thinking(lx.choice(["a", "ab", "é"]), max_tokens=5),
        lx.regex(r"( ?[a-z]+){2,3}\d{3,}"),
        lx.gbnf('root ::= root root | "{" root "}" | " "? [a-z]+'),
        lx.json_schema(REMEMBERING, extra_keys=True, key_order="any"),
        *(Raw(random_grammar(rng)) for _ in range(random_count)),
    ]
    paths = [folder / f"program-{index}" for index in range(len(constraints))]
    for path, constraint in zip(paths, constraints, strict=True):
        path.write_bytes(constraint._program.data)
    return paths


def write_plugin_inputs(folder, random_count):
    """The programs, and the first few in the embedded form too."""
    programs = write_programs(folder, random_count)
    grammars = [path.with_suffix(".gbnf") for path in programs[1:5]]
    for index, path in enumerate(grammars):
        program = path.with_suffix("").read_bytes()
        path.write_text(embed(program, '# Rules.\nroot ::= "a"\n', 12, report=index % 2 == 0))
    return programs + grammars
