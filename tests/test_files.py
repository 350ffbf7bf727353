import json
import random
from decimal import Decimal

import pytest

import llamacpp_ext as lx
from llamacpp_ext._files import line_of, parse_json, read_text, write_atomically

ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize(("encoding", "mark"), [("utf-8", ""), *((encoding, "\ufeff") for encoding in ENCODINGS)])
def test_every_encoding_and_line_end_gives_the_same_text(tmp_path, encoding, mark):
    for text in ['{"a": "é😀"}', "是\n否\n", "一\n", "да\nнет", "x", "", "a\u2028b\n\nc\n"]:
        for line_end in ["\n", "\r\n", "\r"]:
            (path := tmp_path / "file").write_bytes((mark + text.replace("\n", line_end)).encode(encoding))
            assert read_text(path) == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("one\r\ntwo\r\ncafé\r\n".encode("cp1252"), "line 3: byte 0xE9 is not valid UTF-8.*Save it as UTF-8"),
        ("a\nb".encode("utf-16")[:-1], "line 2: .* not valid UTF-16"),
        (b"a\nbc\0def\n\n", "line 2: holds a NUL byte"),
        ("是\n否\n".encode("utf-16-le"), "line 2: holds a NUL byte.*Save it as UTF-8"),
        (b"\xef\xbb\xbfa\n\xe9", "line 2: byte 0xE9"),
        (b"GGUF\x03\0\0\0\0\0\0\0", "not a text file"),
    ],
)
def test_what_is_not_unicode_text_is_refused_with_its_line(tmp_path, content, message):
    (path := tmp_path / "file.txt").write_bytes(content)
    with pytest.raises(lx.ConstraintError, match=f"file.txt, .*{message}"):
        read_text(path)


def test_a_missing_file_and_a_directory_are_named(tmp_path):
    for path in (tmp_path / "absent.json", tmp_path):
        with pytest.raises(lx.ConstraintError, match=f"{path.name}: cannot be read"):
            read_text(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"a": 1,\n}', "line 2, column 7: JSON allows no trailing comma"),
        ("[\n1,\n\n]", "line 2, column 2: JSON allows no trailing comma"),
        ('{\n// why\n"a": 1}', "line 2, column 1: .* at '// why"),
        ('{"a": 1 /* why */}', "line 1, column 9: .* at '/\\* why"),
        ("{'a': 1}", "line 1, column 2: .*double quotes"),
        ("{“a”: 1}", "line 1, column 2: .*double quotes at '“a”"),
        ('{"a":\u00a01}', "line 1, column 6: .* at '.xa01"),
        ('{"a":\n True}', "line 2, column 2: Expecting value at 'True"),
        ("```json\n{}\n```", "line 1, column 1: Expecting value at '```json"),
        ('{"NaN": "NaN",\n"b": NaN}', "line 2, column 6: NaN is not a JSON number"),
        ("[\n-Infinity]", "line 2, column 1: -Infinity is not"),
        ('{"a": {"k": 1},\n"b": {"k": 1,\n"\\u006b": true}}', "line 3, column 1: the key 'k' is given twice"),
        ('[{"k": 1, "k": 1},\n{"k": 1, "k": 2}]', "line 2, column 10: the key 'k' is given twice"),
        ('{"k": 1,\n"k": 2,\n"z": 3\n}', "line 2, column 1: the key 'k' is given twice"),
        ('{"k": 1, "k": 2,\n"z": [0, NaN', "line 2, column 10: NaN is not"),
        ('{"pattern": "\\d+"}', "line 1, column 14: Invalid .escape"),
        ('{"a": "b\n"}', "line 1, column 9: Invalid control character"),
        ('{"a": 1\n"b": 2}', "line 2, column 1: Expecting ','"),
        ('{"a": [1]\n\n', "line 1, column 10: the JSON ends before"),
        ("{}\n{}", "line 2, column 1: Extra data"),
        (" \n", "line 1, column 1: .*empty"),
    ],
)
def test_broken_json_gets_its_cause_and_place(text, message):
    with pytest.raises(lx.ConstraintError, match=f"^f.json, {message}"):
        parse_json(text, "f.json")


def test_a_key_repeated_with_one_value_is_not_ambiguous():
    assert parse_json('{"a": [1], "a": [1]}', "f") == {"a": [1]}


@pytest.mark.parametrize(
    "text", ["\n" + "[" * 100_000, "\n" + '{"a":' * 100_000, "\n" + "9" * 200_000, "\n1e" + "9" * 30], ids=len
)
def test_huge_json_is_a_limit(text):
    with pytest.raises(lx.LimitError, match=r"^f, line 2"):
        parse_json(text, "f")


def test_no_number_is_rounded():
    assert parse_json("9" * 5000, "f") == 10**5000 - 1
    for text in ["0.1", "1.50", "1E3", "-0.0"]:
        assert repr(parse_json(text, "f")) == repr(float(text))
    for text in ["0.99999999999999999999", "1e400", "1e-400", "9007199254740993.0"]:
        assert repr(parse_json(text, "f")) == repr(Decimal(text))


def test_mutated_json_is_read_as_json_reads_it_or_refused():
    rng = random.Random(0)
    source = json.dumps({"a": [1, 2.5, {"b": None}], "c": 'x"y', "d": {"e": [], "f": True}}, indent=1)
    for _ in range(3000):
        text = list(source)
        for _ in range(rng.randint(1, 3)):
            text[rng.randrange(len(text))] = rng.choice(["", *'{}[]",:\\\n\f\u2028a1', "NaN", '"a"'])
        text = "".join(text)
        try:
            value = parse_json(text, "f")
        except lx.ConstraintError as error:
            assert str(error).startswith("f, line ")
        else:
            assert value == json.loads(text)


def test_line_of_follows_keys_and_indexes():
    text = '{\n"a": {"type": "x"},\n"b": [\n0,\n{"a": "]",\n"type": 1}\n]\n}'
    paths = [[], ["a", "type"], ["b", 0], ["b", "1", "type"], ["b", 1, "absent"]]
    assert [line_of(text, path) for path in paths] == [1, 2, 4, 6, 5]


def test_an_atomic_write_keeps_permissions_and_leaves_nothing_else(tmp_path):
    (path := tmp_path / "file").write_text("old")
    path.chmod(0o600)
    mode = path.stat().st_mode
    write_atomically(path, b"new")
    assert (path.read_text(), path.stat().st_mode, list(tmp_path.iterdir())) == ("new", mode, [path])
