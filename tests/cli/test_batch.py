import itertools
import json
import signal
import threading
import time
from pathlib import Path

import pytest

import llamacpp_ext as lx
from llamacpp_ext._client import pool
from tests.support.servers import HANG_UP, MockServer, completion, failure, real_server

PROMPTS, ANSWERS = Path("prompts.jsonl"), Path("answers.jsonl")


def echo(body):
    return completion(body["prompt"].upper())


def write_prompts(*rows):
    PROMPTS.write_text("".join(json.dumps(row) + "\n" for row in rows))


def answers():
    return [json.loads(line) for line in ANSWERS.read_bytes().splitlines()]


def texts():
    return [answer.get("text") for answer in answers()]


def command(*servers, pattern="[^a-z]+"):
    flags = [flag for server in servers for flag in ("--server", server.url)]
    return ["generate", "--regex", pattern, "--input", PROMPTS, "--output", ANSWERS, "--retries", 0, *flags]


def asked(server):
    return [body["prompt"] for body in server.bodies()]


def wait_for_answers(count, is_running):
    deadline = time.monotonic() + 120
    while not ANSWERS.exists() or ANSWERS.read_bytes().count(b"\n") < count:
        assert is_running() and time.monotonic() < deadline
        time.sleep(0.01)


def test_an_answer_carries_its_rows_fields(cli):
    write_prompts({"id": 7, "prompt": "é\u2028", "text": "mine", "input_text": "too"}, "b")
    with MockServer(echo) as server:
        code, out, err = cli(*command(server))
        assert cli(*command(server)).code == 0
    assert (code, out, "2/2" in err, len(asked(server))) == (0, "", True, 2)
    assert answers() == [
        {"index": 0, "id": 7, "prompt": "é\u2028", "input_input_text": "mine", "input_text": "too"}
        | {"text": "É\u2028", "value": "É\u2028", "finish_reason": "stop"},
        {"index": 1, "prompt": "b", "text": "B", "value": "B", "finish_reason": "stop"},
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(("name", "text"), [("p.jsonl", '\r\n"é"\r\n \r\n{"prompt": "b"}'), ("p.txt", "é\r\n\r\nb")])
def test_prompts_may_be_saved_in_any_way(cli, name, text, encoding):
    Path(name).write_bytes(text.encode(encoding))
    with MockServer(echo) as server:
        code, out, err = cli("generate", "--input", name, "--server", server.url, "--quiet")
    rows = [json.loads(line) for line in out.splitlines()]
    assert (code, err, [(row["index"], row["text"]) for row in rows]) == (0, "", [(0, "É"), (1, "B")])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "no prompts"),
        ('{"question": "a"}', 'line 1: A row needs either "prompt"'),
        ('{\n"prompt": "a"\n}', "Each line"),
    ],
)
def test_what_is_no_prompts_file_is_refused_whole(cli, text, message):
    PROMPTS.write_text(text)
    with MockServer(echo) as server:
        code, _, err = cli(*command(server))
    assert (code, message in err, ANSWERS.exists()) == (2, True, False)


def test_failed_rows_are_recorded_and_only_they_are_retried(cli):
    PROMPTS.write_text('"a"\n\n{"prompt": "b",}\n"long"\n"cut"\n{"prompt": 5}\n"f"\n')
    replies = {"long": failure(400, "too long"), "cut": completion("CU", "limit")}
    with MockServer(lambda body: replies.get(body["prompt"]) or echo(body)) as server:
        code, _, err = cli(*command(server))
    assert (code, texts(), "4 of 6 rows failed" in err) == (1, ["A", None, None, "CU", None, "F"], True)
    causes = ["line 3, column 15: JSON allows no trailing comma", "too long", "cut off", "line 6: The prompt must be"]
    assert all(cause in answer["error"] for cause, answer in zip(causes, answers()[1:5], strict=True))

    write_prompts("new", "f", "b", "long", "cut", "a")
    with MockServer(echo) as server:
        assert cli(*command(server)).code == 0
    assert (asked(server), texts()) == (["new", "b", "long", "cut"], ["NEW", "F", "B", "LONG", "CUT", "A"])


def test_a_file_torn_at_any_byte_resumes_to_the_same_result(cli):
    write_prompts("é", "é")
    with MockServer(echo) as server:
        cli(*command(server))
        whole = ANSWERS.read_bytes()
        line_ends = [at for at, byte in enumerate(whole) if byte == ord("\n")]
        for length in [*range(0, 30, 3), *range(line_ends[0] - 1, len(whole) + 1)]:
            ANSWERS.write_bytes(whole[:length])
            server.requests.clear()
            assert cli(*command(server)).code == 0
            assert ANSWERS.read_bytes() == whole
            assert len(asked(server)) == sum(length < end for end in line_ends)


def test_answers_that_an_editor_saved_again_are_kept(cli):
    write_prompts("é")
    with MockServer(echo) as server:
        cli(*command(server))
        ANSWERS.write_bytes(ANSWERS.read_text("utf-8").replace("\n", "\r\n\r\n").encode("utf-16"))
        assert cli(*command(server)).code == 0
    assert (texts(), asked(server)) == (["É"], ["é"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("my notes", "Expecting value"),
        ('{"a": 1}\n', "not an answer"),
        ('{"prompt": "other", "text": "OTHER"}\n', "not among the prompts"),
        ('{"prompt": "a", "text": "lower"}\n', "does not match this constraint"),
    ],
)
def test_another_jobs_output_is_left_untouched(cli, content, message):
    write_prompts("a")
    ANSWERS.write_text(content)
    with MockServer(echo) as server:
        code, _, err = cli(*command(server))
    assert (code, message in err, ANSWERS.read_text()) == (2, True, content)


def test_ctrl_c_keeps_the_answers_so_far(cli, spawn):
    write_prompts("a", "b", "c", "d")
    with MockServer(lambda body: echo(body) if body["prompt"] < "c" else server.closing.wait() and HANG_UP) as server:
        process = spawn(*command(server))
        wait_for_answers(2, lambda: process.poll() is None)
        process.send_signal(signal.SIGINT)
        err = process.communicate(timeout=60)[1]
    assert (process.returncode, b"Traceback" in err, texts()) == (130, False, ["A", "B"])
    with MockServer(echo) as server:
        assert cli(*command(server)).code == 0
    assert (asked(server), texts()) == (["c", "d"], ["A", "B", "C", "D"])


@pytest.mark.parametrize(("flags", "at_once"), [([], 3 + 2), (["--parallel", 4], 4 + 4)])
def test_every_slot_of_every_server_is_used(cli, flags, at_once):
    together = threading.Barrier(at_once, timeout=30)

    def answer(body):
        if body["prompt"] != "first":
            together.wait()
        return echo(body)

    prompts = ["first"] * (0 if flags else 2) + [f"p{number}" for number in range(2 * at_once)]
    write_prompts(*prompts)
    with MockServer(answer, slots=3) as one, MockServer(answer, slots=2) as two:
        assert cli(*command(one, two), *flags).code == 0
    assert texts() == [prompt.upper() for prompt in prompts]


@pytest.mark.parametrize("fault", [failure(500, "broken"), completion("free text"), HANG_UP])
def test_rows_that_one_server_fails_go_to_another(cli, fault):
    write_prompts(*"abcdef")
    with MockServer(fault) as bad, MockServer(echo) as good:
        assert cli(*command(bad, good)).code == 0
    assert texts() == list("ABCDEF")


def test_a_row_that_all_servers_fail_is_tried_once_on_each(cli):
    write_prompts("a")
    with MockServer(failure(400, "too long")) as one, MockServer(failure(400, "too long")) as two:
        assert cli(*command(one, two)).code == 1
    assert (asked(one), asked(two), len(answers())) == (["a"], ["a"], 1)


def test_a_lost_server_gets_rows_again_when_it_is_back(cli, monkeypatch):
    def slowly(body):
        deadline = time.monotonic() + 30
        while len(flaky.bodies()) < 2 and time.monotonic() < deadline:
            flaky.is_down = len(flaky.bodies("/props")) < 2
            time.sleep(0.01)
        return echo(body)

    monkeypatch.setattr(pool, "_PROBE_INTERVAL", 0.02)
    write_prompts(*"abcd")
    with MockServer(echo) as flaky, MockServer(slowly) as steady:
        flaky.is_down = True
        code, _, err = cli(*command(flaky, steady))
    assert (code, texts(), "lost a server" in err, "is back" in err) == (0, list("ABCD"), True, True)


def test_the_run_stops_when_no_server_is_left_and_can_be_resumed(cli):
    def die_at_b(body):
        server.is_down = body["prompt"] == "b"
        return HANG_UP if server.is_down else echo(body)

    write_prompts(*"abcd")
    with MockServer(die_at_b) as server:
        code, _, err = cli(*command(server))
    assert (code, "no server is left" in err, texts()) == (3, True, ["A", None])
    with MockServer(echo) as server:
        assert cli(*command(server)).code == 0
    assert (asked(server), texts()) == (["c", "d", "b"], list("ABCD"))


def test_a_batch_over_two_real_servers_survives_the_loss_of_one(cli, monkeypatch):
    def kill_at_its_second_row(server, *arguments, **options):
        if repr(server) == f"Server({doomed.url!r})" and next(rows_taken) == 1:
            doomed.process.kill()
            doomed.process.wait()
        return generate(server, *arguments, **options)

    generate, rows_taken = lx.Server.generate, itertools.count()
    monkeypatch.setattr(lx.Server, "generate", kill_at_its_second_row)
    write_prompts(*({"id": number, "prompt": f"{number} + 1 ="} for number in range(12)))
    with real_server() as doomed, real_server() as survivor:
        code, _, err = cli(*command(doomed, survivor, pattern=" [0-9]{2}"), "--parallel", 2)
    assert (code, "lost a server" in err) == (0, True)
    assert [answer["id"] for answer in answers()] == list(range(12))
    assert all(len(text) == 3 and text[1:].isdigit() for text in texts())
