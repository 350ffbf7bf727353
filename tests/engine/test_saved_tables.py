import json
import random
import subprocess
from pathlib import Path

import jsonschema
import pytest

import llamacpp_ext as lx
from examples.character import Character
from llamacpp_ext._native_core import lib
from tests.support.data import ROOT, data_path, real_vocabulary
from tests.support.masks import allowed, byte_vocabulary
from tests.support.models import smollm_gguf
from tests.support.native import RECORD, build

VERSION_1 = Path(__file__).with_name("version-1.tables")
VERSION_2 = Path(__file__).with_name("version-2.tables")


def fixture_vocabulary():
    """The vocabulary that those files were saved for. It must never change."""
    return byte_vocabulary(
        b'{"', b'":', b'","', b'"}', b"ab", b" a", b"\xc3\xa9", special_tokens=["<think>", "</think>"]
    )


def accepts(tables, vocabulary, tokens):
    matcher = tables.matcher(max_tokens=200)
    for token in [*tokens, *vocabulary.end_tokens]:
        if token not in allowed(matcher, vocabulary):
            return False
        matcher.advance(token)
    return True


@pytest.mark.parametrize(
    ("thought", "answer", "is_valid"),
    [
        (b"hm", '{"a":"é\\n","b":["be",1],"t":{"a":"xy","b":[1,"a"],"t":"abc de"},"more":[null]}', True),
        (b"", '{ "a": "xy", "b": ["a", "be"], "t": -1.5e3 }', True),
        (b"too long", '{"a":"xy","b":["a","be"]}', False),
        (b"", '{"a":"x","b":["a","be"]}', False),
        (b"", '{"a":"xy","b":["a","a"]}', False),
        (b"", '{"a":"xy","b":["a","be"],"a":"xy"}', False),
    ],
)
def test_a_version_1_file_loads(thought, answer, is_valid):
    vocabulary = fixture_vocabulary()
    tables = lx.TokenTables.load(VERSION_1, vocabulary)
    assert accepts(tables, vocabulary, [263, *thought, 264, *answer.encode()]) == is_valid


@pytest.mark.parametrize(
    ("answer", "is_valid"),
    [
        ('{"c":["x","y"],"more":{"k":1,"l":2},"b":["a7","a0","a139","a1"],"a":[1,"1",[1]]}', True),
        ('{"a":[1,2,3],"b":["a0","a1","a2","a3"],"c":[],"o":{"k1":0,"k29":0}}', True),
        ('{"a":[1,2,1.0],"b":["a0","a1","a2","a3"],"c":[]}', False),
        ('{"a":[1,2,3],"b":["a0","a1","a2","a0"],"c":[]}', False),
        ('{"a":[1,2,3],"b":["a0","a1","a2","a3"],"c":["x","\\u0078"]}', False),
        ('{"a":[1,2,3],"b":["a0","a1","a2","a3"],"c":[],"more":0,"more":0}', False),
        ('{"a":[1,2,3],"c":[]}', False),
        ('{"k1":0,"k29":0}', True),
        ('{"k29":0,"k1":0}', False),
    ],
)
def test_a_version_2_file_loads(answer, is_valid):
    """It holds REMEMBERING with extra keys in any order, or else an object with the optional keys k0 to k29."""
    vocabulary = fixture_vocabulary()
    assert accepts(lx.TokenTables.load(VERSION_2, vocabulary), vocabulary, answer.encode()) == is_valid


def test_a_file_names_the_lowest_format_that_can_hold_it(tmp_path):
    for schema, version in [({"type": "string"}, 1), ({"type": "array", "uniqueItems": True}, 2)]:
        lx.json_schema(schema).compile(fixture_vocabulary()).save(tmp_path / "saved.tables")
        assert (tmp_path / "saved.tables").read_bytes()[8:12] == version.to_bytes(4, "little")


def test_the_tables_that_the_first_release_saved_give_the_masks_of_their_schema():
    schema = json.loads(data_path("release-0009fba/pet.json").read_text())
    # The file's spans go into its vocabulary's cache, so the tables to compare with need a vocabulary of their own.
    vocabulary, other = lx.Vocabulary.from_gguf(data_path("vocab/phi-3.gguf")), real_vocabulary("phi-3")
    loaded = lx.TokenTables.load(data_path("release-0009fba/pet.tables"), vocabulary)
    compiled, rng = lx.json_schema(schema).compile(other), random.Random(0)
    assert loaded.min_tokens == compiled.min_tokens
    for max_tokens in [None, 12, 40] * 10:
        left, right = loaded.matcher(max_tokens=max_tokens), compiled.matcher(max_tokens=max_tokens)
        while not left._has_ended:
            tokens = allowed(left, vocabulary).tolist()
            assert allowed(right, other).tolist() == tokens
            token = rng.choice(tokens)
            left.advance(token)
            right.advance(token)
        jsonschema.validate(json.loads(left.text), schema)


def test_loaded_tables_bring_their_token_tables_and_give_the_same_masks(tmp_path):
    first, second = (lx.Vocabulary.from_gguf(smollm_gguf()) for _ in range(2))
    original = lx.json_schema(RECORD, extra_keys=True).compile(first)
    original.save(tmp_path / "record.tables")
    loaded = lx.TokenTables.load(str(tmp_path / "record.tables"), second)
    assert lib.lx_vocabulary_cache_size(second._pointer) > 20 * len(second) // 8
    assert (tmp_path / "record.tables").stat().st_size > len(original._vocabulary) // 8 * 5
    assert loaded.min_tokens == original.min_tokens
    rng = random.Random(0)
    for _ in range(10):
        left, right = original.matcher(max_tokens=60), loaded.matcher(max_tokens=60)
        while not left._has_ended:
            tokens = allowed(left, first).tolist()
            assert allowed(right, second).tolist() == tokens
            token = rng.choice(tokens)
            left.advance(token)
            right.advance(token)


def test_any_damage_is_a_clear_error(tmp_path):
    content, rng, path = VERSION_1.read_bytes(), random.Random(0), tmp_path / "damaged.tables"
    flips = (content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :] for at in rng.sample(range(len(content)), 60))
    for damaged in [b"", b"{}", content[:-4], content[:40], content + b"\0" * 4, *flips]:
        path.write_bytes(damaged)
        with pytest.raises(lx.ConstraintError, match=r"damaged\.tables: the file is damaged"):
            lx.TokenTables.load(path, fixture_vocabulary())


def test_another_vocabulary_is_a_clear_error():
    with pytest.raises(lx.ConstraintError, match="another vocabulary"):
        lx.TokenTables.load(VERSION_1, byte_vocabulary())


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "kept.tables"
    path.write_bytes(b"old")

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space left"):
        lx.choice(["a"]).compile(byte_vocabulary()).save(path)
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, b"old")]


def test_the_c_example_generates_from_saved_tables_with_no_python(tmp_path):
    import llama_cpp

    libraries = Path(llama_cpp.__file__).parent / "lib"
    flags = [f"-I{libraries.parents[1] / 'include'}", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lllama"]
    # The example keeps to the decoding calls that both older and newer versions of llama.cpp have.
    warnings = ["-Wall", "-Wextra", "-Werror", "-Wno-deprecated-declarations"]
    program = build(tmp_path / "generate", [ROOT / "examples" / "generate.c"], *warnings, *flags)
    lx.json_schema(Character).compile(lx.Vocabulary.from_gguf(smollm_gguf())).save(tmp_path / "character.tables")
    command = [program, smollm_gguf(), tmp_path / "character.tables", "A knight, as JSON:", "40"]
    Character.model_validate_json(subprocess.run(command, check=True, capture_output=True).stdout)
