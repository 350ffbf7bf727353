"""Batches that read and write CSV, TSV and JSON arrays."""

import csv
import io
import json
from pathlib import Path

import pytest

from tests.support.servers import MockServer, completion, failure

MAILS = [("1", "Hello", 'Ann, "the Bold"'), ("2", "Re: ö", "Bob\nis 9")]
PLAIN = 'id,subject,body\n1,Hello,"Ann, ""the Bold"""\n2,Re: ö,"Bob\nis 9"\n'
SEMICOLONS = 'id;subject;body\r\n1;Hello;"Ann, ""the Bold"""\r\n2;Re: ö;"Bob\r\nis 9"\r\n'
RECORDS = [dict(zip(("id", "subject", "body"), mail, strict=True)) for mail in MAILS]


def person(body):
    return completion(json.dumps({"name": body["prompt"][:8], "age": len(body["prompt"])}, ensure_ascii=False))


def table(name="out.csv", delimiter=","):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


@pytest.fixture
def server():
    with MockServer(person) as server:
        yield server


@pytest.fixture
def run(cli, server):
    """Gives how the command finished, and the prompts that it sent."""

    def run(source, *flags, content=None):
        if content is not None:
            Path(source).write_bytes(content.encode())
        server.requests.clear()
        finished = cli("generate", "person.json", "-i", source, "--server", server.url, "--retries", 0, "-q", *flags)
        return finished, [body["prompt"] for body in server.bodies()]

    return run


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.csv", PLAIN),
        ("m.CSV", "\ufeff" + PLAIN.rstrip()),
        ("m.csv", SEMICOLONS),
        ("m.csv", "sep=;\r\n" + SEMICOLONS),
        ("m.csv", "Mails of May,,\n,,\n" + PLAIN + ",,\n\n"),
        ("m.csv", PLAIN.replace("subject,body", "Subject, BODY ")),
        ("m.tsv", SEMICOLONS.replace(";", "\t")),
        ("m.txt", SEMICOLONS.replace(";", "\t")),
        ("m.json", json.dumps(RECORDS)),
        ("m.json", json.dumps(RECORDS, indent=2)),
        ("m.jsonl", "\n".join(map(json.dumps, RECORDS))),
    ],
)
def test_every_kind_of_input_gives_the_same_prompts(run, name, content):
    assert run(name, "--column", "body", content=content)[1] == [body for _, _, body in MAILS]
    assert run(name, "-p", "{{Sort}}: {subject} {body}")[1] == [f"{{Sort}}: {s} {body}" for _, s, body in MAILS]


def test_a_tsv_without_quoting_keeps_its_quotation_marks(run):
    assert run("m.tsv", content='id\tprompt\n1\t"Hi" he said\n2\t"open\n')[1] == ['"Hi" he said', '"open']


def test_a_cell_is_not_a_template(run):
    assert run("m.csv", "-p", "{a}{b}", content="a,b\n{b},{{x}}\n")[1] == ["{b}{{x}}"]


@pytest.mark.parametrize(
    ("name", "content", "flags", "message"),
    [
        ("m.csv", PLAIN, [], "no column is named 'prompt'. The header seems to be ['id', 'subject', 'body']"),
        ("m.csv", PLAIN, ["-p", "{bdy}"], "no column is named 'bdy'"),
        ("m.csv", PLAIN, ["-p", "Sort this"], "must name a column"),
        ("m.csv", "body,body\na,b\n", ["--column", "body"], "more than one column is named 'body'"),
        ("m.csv", 'id,prompt\n1,a\n2,"b\n3,c\n', [], "line 3: a quoted cell does not end"),
        ("m.csv", "id,prompt\n", [], "no prompts"),
        ("m.json", json.dumps(RECORDS), ["--column", "text"], "has 'id', 'subject', 'body'"),
        ("m.json", '[\n"a",\n]', [], "line 2, column 4: JSON allows no trailing comma"),
        ("m.xlsx", "PK", [], "Save it as CSV"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(run, name, content, flags, message):
    finished, asked = run(name, *flags, content=content)
    assert (finished.code, asked) == (2, [])
    assert message in finished.err


def test_a_broken_row_fails_alone(run):
    finished, asked = run("m.csv", "-o", "out.csv", content="id,prompt\n1,Ann\n2,Bob, the builder\n3,\n4,Cy\n")
    assert (finished.code, asked) == (1, ["Ann", "Cy"])
    errors = [row["error"] for row in table()]
    assert "line 3: The row has more cells" in errors[1] and "line 4" in errors[2] and errors[0] == errors[3] == ""


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.tsv", "\t")])
def test_a_table_has_a_column_for_each_field(run, name, delimiter):
    assert run("m.csv", "-o", name, content="name,prompt\nmine,Zoë\n")[0].code == 0
    assert table(name, delimiter) == [
        {"index": "0", "input_name": "mine", "prompt": "Zoë", "name": "Zoë", "age": "3", "hurried": ""}
        | {"text": '{"name": "Zoë", "age": 3}', "finish_reason": "stop", "error": ""}
    ]


def test_one_prompt_makes_a_table_too(cli, server):
    for _ in range(2):
        assert cli("generate", "person.json", "-p", "Ann", "--server", server.url, "-o", "out.csv").code == 0
        assert [(row["name"], row["age"]) for row in table()] == [("Ann", "3")]


def test_formulas_stay_text_and_still_resume(run):
    prompts = ["=1+1", "+1", "-A1", "@SUM(1)", " =1", "\t=1", "'=1", "-12.5", "it's"]
    run("m.json", "-o", "out.csv", content=json.dumps([{"prompt": each, "=key": 1} for each in prompts]))
    guarded = [f"'{each}" for each in prompts[:-2]] + prompts[-2:]
    assert [row["prompt"] for row in table()] == [row["name"] for row in table()] == guarded
    assert "'=key" in table()[0]
    before = Path("out.csv").read_bytes()
    assert (run("m.json", "-o", "out.csv")[1], Path("out.csv").read_bytes()) == ([], before)


def test_a_table_resumes_wherever_it_was_cut(run):
    run("m.csv", "--column", "body", "-o", "out.csv", content=PLAIN)
    whole = Path("out.csv").read_bytes()
    for length in range(whole.index(b"\n") + 1, len(whole) + 1, 3):
        Path("out.csv").write_bytes(whole[:length])
        finished, asked = run("m.csv", "--column", "body", "-o", "out.csv")
        assert (finished.code, Path("out.csv").read_bytes()) == (0, whole), length
        assert len(asked) <= 2 - whole[:length].count(b"stop,\r\n")


def test_a_table_that_a_spreadsheet_saved_again_resumes_with_its_notes(run):
    run("m.csv", "--column", "body", "-o", "out.csv", content=PLAIN)
    rows = [row | {"checked": "yes"} for row in table()]
    writer = csv.DictWriter(saved := io.StringIO(), list(rows[0]), delimiter=";")
    writer.writeheader()
    writer.writerows(reversed(rows))
    Path("out.csv").write_bytes(saved.getvalue().encode())
    assert run("m.csv", "--column", "body", "-o", "out.csv", content=PLAIN + "3,x,Cy\n")[1] == ["Cy"]
    assert table()[:2] == rows


def test_a_failed_row_of_a_table_is_tried_again(run, server):
    server.routes["/completion"] = lambda body: failure(400, "no") if body["prompt"] == "Ann" else person(body)
    assert run("m.csv", "-o", "out.csv", content="prompt\nAnn\nBob\n")[0].code == 1
    server.routes["/completion"] = person
    assert run("m.csv", "-o", "out.csv")[1] == ["Ann"]
    assert [(row["name"], row["error"]) for row in table()] == [("Ann", ""), ("Bob", "")]


def test_another_column_or_template_redoes_the_rows(run):
    run("m.csv", "--column", "body", "-o", "out.csv", content=PLAIN)
    assert run("m.csv", "--column", "BODY", "-o", "out.csv")[1] == []
    assert run("m.csv", "--column", "subject", "-o", "out.csv")[1] == ["Hello", "Re: ö"]
    assert run("m.csv", "-p", "{subject}!", "-o", "out.csv")[1] == ["Hello!", "Re: ö!"]
    assert run("m.csv", "--column", "body", "-o", "out.csv")[1] == []


def test_json_lines_under_a_tables_name_become_a_table(run):
    run("m.json", "-o", "out.jsonl", content='["Ann", "Bob"]')
    Path("out.jsonl").rename("out.csv")
    assert run("m.json", "-o", "out.csv", content='["Ann", "Bob", "Cy"]')[1] == ["Cy"]
    assert [row["name"] for row in table()] == ["Ann", "Bob", "Cy"]


def test_somebody_elses_table_is_left_alone(run):
    Path("out.csv").write_text(PLAIN)
    finished, asked = run("m.json", "-o", "out.csv", content='["Ann"]')
    assert (finished.code, asked, Path("out.csv").read_text()) == (2, [], PLAIN)
