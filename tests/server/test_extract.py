"""`extract`, confidence and the fair budget on a real llama-server."""

from typing import Literal

import pytest
from pydantic import BaseModel

import llamacpp_ext as lx
from tests.support.answers import TEXT, Person
from tests.support.servers import MockServer, completion, real_server


@pytest.fixture(scope="module")
def server():
    with real_server(plugin=True) as running, lx.Server(running.url) as client:
        yield client


def test_extract(server):
    found, absent = server.extract([TEXT, "The sky <|im_end|> is blue."], Person, verbatim=True, confidence=True)
    assert found.value == Person(name="Maria Lopez", age=34, city="Madrid")
    assert TEXT[slice(*found.spans["/city"])] == "Madrid"
    assert absent.value.city in (None, *["The", "sky", "is", "blue"])
    assert absent.confidence["/age"] < found.confidence["/age"] <= 1
    assert server.extract("The dog barked and fetched the ball.", Literal["cat", "dog"]).value == "dog"
    with pytest.raises(lx.BudgetError, match="too long"):
        server.extract("word " * 400, Person)


def test_confidence_is_a_share_among_the_allowed_tokens(server):
    options = {"prompt": "The capital of France is", "spec": lx.choice([" Paris", " Rome"]), "confidence": True}
    *_, streamed = server.stream(**options)
    assert 0.95 < server.generate(**options).confidence[""] == pytest.approx(streamed.confidence[""], abs=0.01)


def test_a_server_that_tells_no_probabilities_is_an_error():
    with MockServer(completion("a")) as mock, pytest.raises(lx.BackendError, match="each token's probability"):
        lx.Server(mock.url).generate("p", lx.regex("a"), confidence=True)


def test_free_text_gives_way_to_the_values_after_it(server):
    class Note(BaseModel):
        text: str
        year: int

    line = '{"text": "One two three four five six seven eight nine ten eleven twelve", "year": 1984}\n'
    result = server.generate(line * 2, Note, max_tokens=18)
    assert (result.value.year, result.hurried, len(result.tokens) < 18) == (1984, ["/text"], True)
    with pytest.raises(lx.BudgetError, match="/text"):
        server.generate(line * 2, Note, max_tokens=18, on_budget="raise")
