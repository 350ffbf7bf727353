from pathlib import Path

import pytest

ANSWER = '{\n  "name": "Zoë",\n  "age": 7\n}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32-be"])
@pytest.mark.parametrize("text", [ANSWER, ANSWER + "\n", f"\n{ANSWER}\n".replace("\n", "\r\n \r\n")])
def test_an_answer_matches_however_it_was_saved(cli, text, encoding):
    Path("answer.json").write_bytes(text.encode(encoding))
    assert cli("check", "person.json", "answer.json") == (0, "answer.json: matches\n", "")
    assert cli("check", "person.json", stdin=text.encode(encoding)).code == 0


@pytest.mark.parametrize(
    ("pattern", "content", "code"),
    [("a\n", b"a", 0), ("a\n", b"a\r\n\r\n", 0), ("a\r\nb", b"a\r\nb", 0), ("a\nb", b"a\n\nb", 1), ("a", b"a \n", 1)],
)
def test_in_plain_text_only_line_ends_and_outer_blank_lines_are_forgiven(cli, pattern, content, code):
    assert cli("check", "--regex", pattern, stdin=content).code == code


def test_exact_forgives_nothing(cli):
    assert cli("check", "--regex", "a", "--exact", stdin=b"a\n").code == 1
    assert cli("check", "--regex", "a", "--text", "a\n").code == 1


def test_a_failure_has_its_place_in_the_file_and_what_was_expected(cli):
    Path("answer.json").write_bytes(b'\r\n{\r\n\r\n\r\n  "name": 7,\r\n  "age": 7\r\n}\r\n')
    code, out, err = cli("check", "person.json", "answer.json")
    assert (code, out) == (1, "")
    assert "answer.json, line 5, column 11: expected '\"', found '7" in err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"age": 7, "name": "Al"}', "order"),
        ('{"name":    "Al", "age": 7}', "whitespace"),
        ('{"name": "Al", "age": 7,}', "trailing comma"),
    ],
)
def test_a_failure_of_form_alone_is_explained(cli, text, cause):
    code, _, err = cli("check", "person.json", "--text", text)
    assert code == 1
    assert cause in err.lower()


def test_an_invalid_document_is_not_blamed_on_its_form(cli):
    assert "order" not in cli("check", "person.json", "--text", '{"age": 700, "name": "Al"}').err


def test_several_files_with_options_between(cli):
    Path("good").write_text("yes\n")
    Path("bad").write_text("maybe\n")
    code, out, err = cli("check", "--choice", "yes", "bad", "--choice", "no", "good")
    assert (code, out) == (1, "good: matches\n")
    assert "bad, line 1, column 1: expected 'n' or 'y'" in err


def test_an_unreadable_answer_is_not_a_mismatch(cli):
    assert cli("check", "person.json", "absent.json").code == 2
    assert "already read" in cli("check", "-", stdin=b'{"type": "null"}').err
