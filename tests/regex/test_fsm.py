import copy
import pickle
import random

import interegular
import pytest
from interegular.fsm import FSM, Alphabet, anything_else

import llamacpp_ext as lx
from tests.support.patterns import all_texts, random_pattern

TEXTS = all_texts("ab1é", 4)


def machine_of(pattern):
    return interegular.parse_pattern(pattern).to_fsm()


def hand_built(alphabet, moves):
    return FSM(Alphabet(alphabet), {"start", "end"}, "start", {"end"}, moves, __no_validation__=True)


@pytest.mark.parametrize(
    "machine",
    [
        machine_of("a+b?") | machine_of("[0-9]{2}"),
        machine_of("[^a]*") & machine_of(".b.*"),
        machine_of("[ab]+") - machine_of("ab"),
        machine_of("a.").everythingbut(),
        hand_built({"a": 0, "b": 1, anything_else: 1}, {"start": {1: "end"}, "end": {0: "start"}}),
    ],
)
def test_the_language_is_the_machines(machine):
    expected = [machine.accepts(text) for text in TEXTS]
    constraint = lx.fsm(machine)
    unpickled = pickle.loads(pickle.dumps(constraint))
    for each in (constraint, unpickled, lx.fsm(copy.deepcopy(machine)), lx.gbnf(constraint.to_gbnf())):
        assert [each.matches(text) for text in TEXTS] == expected


def test_interegular_builds_the_same_automata():
    rng = random.Random(1)
    for _ in range(150):
        pattern = f"[ab]*{random_pattern(rng, 2, assertions=False)}"
        ours = lx.regex(f"(?a){pattern}")._root
        assert lx.fsm(machine_of(pattern))._root.automaton == ours.automaton, pattern


@pytest.mark.parametrize(
    ("machine", "reason"),
    [
        ("a+", "expected an interegular.FSM"),
        (interegular.parse_pattern("a"), "to_fsm"),
        (machine_of("a") & machine_of("b"), "accepts no text"),
        (hand_built({"word": 0}, {"start": {0: "end"}}), "one character"),
        (hand_built({"a": 0}, {"start": {"a": "end"}}), "not a transition key"),
    ],
)
def test_errors(machine, reason):
    with pytest.raises(lx.ConstraintError, match=reason):
        lx.fsm(machine)
