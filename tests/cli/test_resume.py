"""A batch is run again after something changed."""

import json
import shutil
from pathlib import Path

import pytest

import llamacpp_ext as lx
from llamacpp_ext._cli import models
from llamacpp_ext._cli.batch import answers as answers_module
from tests.cli.test_batch import ANSWERS, answers, asked, command, echo, texts, write_prompts
from tests.support.servers import MockServer, Reply, completion

STORED = Path(__file__).parent
PETS = ["generate", "pet.json", "--input", "prompts.jsonl", "--output", "answers.jsonl", "--max-tokens", 30]
TEMPLATE = {"/apply-template": lambda body: Reply({"prompt": " ".join(turn["content"] for turn in body["messages"])})}


@pytest.fixture
def server():
    with MockServer(echo, **TEMPLATE) as server:
        yield server


@pytest.fixture
def run(cli, server):
    """Runs the batch, and gives the prompts that the model saw and the messages."""

    def run(*flags, **options):
        server.requests.clear()
        code, _, err = cli(*command(server, **options), *flags)
        assert code == 0, err
        return asked(server), err

    return run


def test_a_new_system_message_redoes_the_rows_that_get_it(run):
    write_prompts("a", [{"role": "system", "content": "own"}, {"role": "user", "content": "b"}])
    run("--system", "old")
    redone, err = run("--system", "new")
    assert (redone, texts(), "--system changed for 1 of" in err) == (["new a"], ["NEW A", "OWN B"], True)
    assert (run("--system", "old")[0], texts()) == ([], ["OLD A", "OWN B"])


@pytest.mark.parametrize("pattern", ["[A-Z]+", "[B-Z]|A!"])
def test_a_new_constraint_redoes_answers_whether_or_not_they_match(run, server, pattern):
    write_prompts("a", "b")
    run()
    server.routes["/completion"] = completion("Z")
    redone, err = run(pattern=pattern)
    assert (redone, texts(), "the constraint changed for 2 of" in err) == (["a", "b"], ["Z", "Z"], True)


def test_a_schema_with_the_same_grammar_redoes_nothing(cli):
    write_prompts("a")
    with MockServer(completion('{"name": "A", "age": 1}')) as server:
        batch = ["generate", "person.json", "-i", "prompts.jsonl", "-o", ANSWERS, "--server", server.url]
        cli(*batch)
        Path("person.json").write_text(json.dumps(json.loads(Path("person.json").read_text()) | {"description": "d"}))
        assert (cli(*batch).code, asked(server)) == (0, ["a"])
        assert (cli(*batch, "--whitespace", "spaced").code, asked(server)) == (0, ["a", "a"])


def test_a_python_type_is_the_same_in_another_process_until_it_is_edited(spawn):
    source = "import enum, pydantic, typing\nclass A(pydantic.BaseModel):\n    a: typing.Literal['x', 'y', 'z'] | int\n"
    write_prompts("a")
    with MockServer(completion('{"a": 1}')) as server:
        for seed, more, requests in [("1", "", 1), ("2", "", 1), ("2", "    b: bool = True\n", 2)]:
            Path("kinds.py").write_text(source + more)
            batch = ["generate", "kinds:A", "-i", "prompts.jsonl", "-o", ANSWERS, "--server", server.url]
            assert (spawn(*batch, PYTHONHASHSEED=seed).wait(), len(asked(server))) == (0, requests)


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ("", "--temperature 0.5", "--temperature"),
        ("--temperature 1 --seed 0", "--temperature 1", "--seed"),
        ("", "--chat", "--chat"),
        ("--model one", "--model two", "the model"),
        ("--max-tokens 9", "--max-tokens 3", "--max-tokens"),
        ("--max-tokens 9", "--max-tokens 4", None),
        ("--max-tokens 3", "", None),
        ("--seed 1", "--seed 2 --top-k 5", None),
        ("", "--temperature 0 --no-chat --timeout 5 --parallel 2 --quiet", None),
        ("--system s", "--system s --chat", None),
    ],
)
def test_an_option_redoes_an_answer_only_if_it_could_change_it(run, before, after, cause):
    write_prompts("abc")
    run(*before.split())
    redone, err = run(*after.split())
    assert (len(redone), f"{cause} changed" in err) == ((1, True) if cause else (0, False))


def test_a_larger_budget_redoes_the_answers_that_were_cut(cli):
    write_prompts("short", "long")
    with MockServer(lambda body: completion("x", "limit" if body["prompt"] == "long" else "eos")) as server:
        for budget in (5, 5, 50):
            cli("generate", "-i", "prompts.jsonl", "-o", ANSWERS, "--server", server.url, "--max-tokens", budget)
    assert asked(server) == ["short", "long", "long"]


def test_a_server_that_holds_another_model_is_noticed(run, server):
    write_prompts("a")
    for path, redone in [("/x/one.gguf", ["a"]), ("C:\\y\\one.gguf", []), (None, []), ("/x/two.gguf", ["a"])]:
        server.routes["/props"] = Reply({"model_path": path})
        assert run()[0] == redone


def test_local_models_and_images_are_known_by_their_content(cli, monkeypatch):
    class Model:
        def generate(self, prompts, spec, **options):
            seen.extend(prompt[0]["content"] for prompt in prompts)
            return [lx.Result(text="x", value="x", tokens=(), finish_reason="stop") for _ in prompts]

    def redone(model):
        seen.clear()
        assert cli("generate", "-i", "prompts.jsonl", "-o", ANSWERS, "-m", model).code == 0
        return seen

    seen = []
    monkeypatch.setattr(models, "load", lambda *arguments: Model())
    for name in ("m.gguf", "moved.gguf", "a.png", "b.png"):
        Path(name).write_text("one")
    write_prompts({"prompt": "a", "image": "a.png"}, {"prompt": "b", "image": "b.png"})
    assert redone("m.gguf") == ["a", "b"]
    Path("b.png").write_text("two")
    assert redone("moved.gguf") == ["b"]
    Path("moved.gguf").write_text("two")
    assert redone("moved.gguf") == ["a", "b"]


@pytest.mark.parametrize("others", [[], ["b"]])
def test_a_repaired_prompt_alone_is_redone(run, others):
    write_prompts("teh cat", *others)
    run()
    write_prompts("the cat", *others)
    redone, err = run()
    assert (redone, texts()[0], "the prompt changed for 1 of" in err) == (["the cat"], "THE CAT", True)


def test_other_fields_may_change_and_removed_rows_get_their_answers_back(run):
    write_prompts({"id": 1, "prompt": "a"}, "b")
    run()
    ANSWERS.write_text(ANSWERS.read_text().replace('"stop"', '"stop", "checked": true', 1))
    write_prompts({"id": 2, "prompt": "a"})
    assert (run()[0], [(answer["id"], answer["checked"]) for answer in answers()]) == ([], [(2, True)])
    write_prompts("b", {"id": 2, "prompt": "a"})
    assert (run()[0], texts()) == ([], ["B", "A"])
    ANSWERS.unlink()
    assert run()[0] == ["b", "a"]


@pytest.mark.parametrize("writes", range(4))
@pytest.mark.parametrize(("system", "expected"), [("old", ["OLD A", "OWN B"]), ("new", ["NEW A", "OWN B"])])
def test_a_run_killed_between_any_two_writes_loses_and_mislabels_nothing(
    cli, run, server, monkeypatch, writes, system, expected
):
    def die_in_time(path, content):
        if len(written) == writes:
            raise KeyboardInterrupt
        written.append(write(path, content))

    write_prompts("a", [{"role": "system", "content": "own"}, {"role": "user", "content": "b"}])
    run("--system", "old")
    written, write = [], answers_module.write_atomically
    with monkeypatch.context() as patch:
        patch.setattr(answers_module, "write_atomically", die_in_time)
        assert cli(*command(server), "--system", "new").code == 130
    redone = ["new a"] if system == "new" and writes < 3 else []
    assert (run("--system", system)[0], texts()) == (redone, expected)


def test_the_answers_to_other_prompts_are_left_alone(cli, run, server):
    write_prompts("Translate this sentence", "and this one")
    run()
    before = ANSWERS.read_bytes()
    write_prompts("2 + 2 =")
    code, _, err = cli(*command(server))
    assert (code, "not among the prompts" in err, ANSWERS.read_bytes()) == (2, True, before)


def test_a_batch_of_format_1_resumes(cli):
    shutil.copytree(STORED / "batch-1", ".", dirs_exist_ok=True)
    before = ANSWERS.read_text()
    code, _, err = cli(*PETS, "--model", "absent.gguf")
    assert (code, ANSWERS.read_text(), "answers.jsonl.resume is missing" in err) == (0, before, True)

    shutil.copytree(STORED / "batch-1", ".", dirs_exist_ok=True)
    Path("answers.jsonl.resume").unlink()
    Path("prompts.jsonl").write_text(Path("prompts.jsonl").read_text().replace("Tom", "Tim"))
    with MockServer(completion('{"name": "Tim"}')) as server:
        assert cli(*PETS, "--server", server.url).code == 0
    assert (asked(server), ANSWERS.read_text().split("\n")[0]) == (["My cat Tim, as JSON:"], before.split("\n")[0])


def test_a_batch_of_format_2_resumes(cli):
    shutil.copytree(STORED / "batch-1", ".", dirs_exist_ok=True)
    shutil.copytree(STORED / "batch-2", ".", dirs_exist_ok=True)
    with MockServer() as server:
        assert cli(*PETS, "--server", server.url, "--system", "Be brief.").code == 0
        assert [answer["value"] for answer in answers()] == [{"name": "Bo"}] * 2
        assert cli(*PETS, "--server", server.url).code == 0
    assert (asked(server), ANSWERS.read_text()) == ([], (STORED / "batch-1" / "answers.jsonl").read_text())
