"""One prompt at a time, on a scripted server."""

from pathlib import Path

import pytest

from tests.support.servers import MockServer, Reply, completion, failure, streamed

YES_OR_NO = ("--choice", "yes", "--choice", "no")


def test_the_answer_alone_goes_to_standard_output(cli, monkeypatch):
    monkeypatch.setenv("LLAMA_API_KEY", "key")
    sampling = ["--max-tokens", 5, "--temperature", 0.5, "--top-k", 7, "--top-p", 0.9, "--seed", 1]
    with MockServer(completion("no")) as mock:
        assert cli("generate", *YES_OR_NO, "--server", mock.url, "--prompt", "p", *sampling) == (0, "no\n", "")
    sent = [mock.bodies()[0][name] for name in ("prompt", "n_predict", "temperature", "top_k", "top_p", "seed")]
    assert (sent, mock.headers[0]["Authorization"]) == (["p", 5, 0.5, 7, 0.9, 1], "Bearer key")


def test_the_other_sampling_options_reach_the_server(cli):
    with MockServer(completion("a")) as mock:
        assert cli("generate", "--server", mock.url, "-p", "p", "--min-p", 0.1, "--repeat-penalty", 2).code == 0
    assert [mock.bodies()[0][name] for name in ("min_p", "repeat_penalty")] == [0.1, 2]


def test_a_prompt_comes_from_a_file_or_a_pipe_and_the_answer_may_go_to_a_file(cli):
    Path("prompt").write_bytes(saved := "é\r\nb\r\n".encode("utf-16"))
    with MockServer(completion("é")) as mock:
        assert cli("generate", "--server", mock.url, "--prompt-file", "prompt", "-o", "answer") == (0, "", "")
        assert cli("generate", "--server", mock.url, stdin=saved).out == "é\n"
    assert [body["prompt"] for body in mock.bodies()] == ["é\nb", "é\nb"]
    assert Path("answer").read_bytes() == "é\n".encode()


def test_chat_and_system_make_messages(cli):
    with MockServer(completion("a"), **{"/apply-template": Reply({"prompt": "templated"})}) as mock:
        cli("generate", "--server", mock.url, "-p", "p", "--chat")
        cli("generate", "--server", mock.url, "-p", "p", "--system", "s")
    user, system = {"role": "user", "content": "p"}, {"role": "system", "content": "s"}
    assert [body["messages"] for body in mock.bodies("/apply-template")] == [[user], [system, user]]


def test_a_stream_prints_each_piece_once_and_notes_a_cut(cli):
    with MockServer(streamed("On", "ce", stop_type="limit")) as mock:
        code, out, err = cli("generate", "--server", mock.url, "-p", "p", "--stream")
    assert (code, out, "cut" in err) == (0, "Once\n", True)


def test_one_prompt_goes_to_the_first_server_that_answers(cli):
    with MockServer() as down, MockServer(completion("a")) as up:
        down.is_down = True
        assert cli("generate", "--server", down.url, "--server", up.url, "-p", "p").out == "a\n"


@pytest.mark.parametrize(
    ("reply", "code"), [(completion("maybe"), 3), (failure(500, "x"), 3), (completion("y", "limit"), 4)]
)
def test_a_failure_prints_no_answer_and_has_its_exit_code(cli, reply, code):
    with MockServer(reply) as mock:
        assert cli("generate", *YES_OR_NO, "--server", mock.url, "-p", "p")[:2] == (code, "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-p p", "name a model"),
        ("-m m.gguf", "the prompt is empty"),
        ("-m m.gguf -p p -i rows.jsonl --column c", "only one of --prompt, --column"),
        ("-m m.gguf -i rows.jsonl --stream", "--stream is for one prompt"),
        ("-m m.gguf -p p --retries 2", "--retries can be used only with --server"),
        ("-m m.gguf -p p --temperature nan", "expected a number of at least 0"),
        ("-m m.gguf -p p --top-p 2", "from 0 to 1"),
        ("-m m.gguf -p p --min-p 2", "min_p must be between 0 and 1"),
        ("-m m.gguf -p p --repeat-penalty 0", "repeat_penalty must be above 0"),
        ("-m m.gguf -p p --presence-penalty nan", "presence_penalty must be a finite"),
        ("-m m.gguf -p p --logit-bias 5", "such as 15043+1"),
        ("-m m.gguf -p p --logit-bias 5+inf", "below infinity"),
        ("-m m.gguf -p p --stop=", "stop holds an empty string"),
        ("-m m.gguf -p p --chat-template-kwargs {a}", "is not JSON"),
        ("-m m.gguf -p p --chat-template-kwargs []", "must be a dict"),
        ("-m m.gguf -p p --chat-template-kwargs {} --no-chat", "needs the chat template"),
        ("-m m.gguf -p p --device cuda", "--device applies only to --backend transformers"),
        ("-m m.gguf -p p --backend mlx", "runs on llamacpp"),
        ("-m m.gguf -p p --image absent.png", "no such file"),
        ("-m m.gguf -p p --image person.json", "--mmproj"),
        ("-m m.gguf -p p --system s --no-chat", "--system needs the chat template"),
        ("-m ./absent -p p --backend mlx", "no such folder"),
        ("-m folder -p p", "not a GGUF file"),
        ("--server ftp://127.0.0.1 -p p", "not the address of a server"),
        ("--server ftp://127.0.0.1 -p p --backend mlx", "--backend cannot be used with --server"),
    ],
)
def test_mistaken_arguments(cli, arguments, message):
    code, out, err = cli("generate", *arguments.split())
    assert (code, out) == (2, "")
    assert message in err
