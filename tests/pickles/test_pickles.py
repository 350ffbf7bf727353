import io
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import pytest

import llamacpp_ext as lx
from llamacpp_ext._constraint import _RESTORERS
from tests.pickles.samples import samples, vocabulary

HERE = Path(__file__).parent


def private_modules(thing):
    """Protocol 2 writes each class and function with its module, as one GLOBAL."""
    operations = pickletools.genops(io.BytesIO(pickle.dumps(thing, 2)))
    modules = {argument.split()[0] for operation, argument, _ in operations if operation.name == "GLOBAL"}
    return {module for module in modules if module.startswith("llamacpp_ext.")}


def test_the_first_versions_pickles_match_their_texts():
    pairs = pickle.loads((HERE / "version-1.pickle").read_bytes())
    assert len(pairs) == 9
    for constraint, text in pairs:
        assert constraint.matches(text) and not constraint.matches(text + "!")
        assert pickle.loads(pickle.dumps(constraint)).parse(text) == constraint.parse(text)
        assert not private_modules(constraint)


def test_every_kind_that_the_first_version_pickled_opens_whole(tmp_path):
    stored, stored_vocabulary = pickle.loads((HERE / "version-1-samples.pickle").read_bytes())
    for (old, text, value), (new, _, _) in zip(stored, samples(tmp_path), strict=False):
        assert old.parse(text) == value
        assert old._program.data == new._program.data
    assert len(stored) == 12
    assert stored_vocabulary.__reduce__()[0].keywords == vocabulary().__reduce__()[0].keywords
    assert stored_vocabulary.pieces == vocabulary().pieces


def test_new_pickles_name_no_private_module(tmp_path):
    kinds = set()
    for constraint, text, value in samples(tmp_path):
        assert not private_modules(constraint)
        restored = pickle.loads(pickle.dumps(constraint))
        assert restored.parse(text) == value
        assert restored._program.data == constraint._program.data
        kinds.update(each.__reduce__()[1][0] for each in (constraint, *getattr(constraint, "_parts", ())[-1:]))
    assert kinds == _RESTORERS.keys()
    assert not private_modules([vocabulary(), lx.ParseError("odd", "3"), lx.LimitError("large")])


def test_a_new_process_opens_them_without_the_schema_files(tmp_path):
    data = pickle.dumps(samples(tmp_path))
    for file in tmp_path.iterdir():
        file.unlink()
    program = "import pickle, sys; sys.exit(any(c.parse(t) != value for c, t, value in pickle.load(sys.stdin.buffer)))"
    assert subprocess.run([sys.executable, "-c", program], input=data).returncode == 0


def test_a_kind_from_a_later_version_is_named():
    with pytest.raises(lx.ConstraintError, match="unknown kind of constraint, 'future'"):
        pickle.loads(pickle.dumps(lx.regex("a"), 0).replace(b"regex", b"future"))


def test_a_result_that_the_first_version_pickled_opens():
    stored = (
        b"ccopy_reg\n_reconstructor\n(cllamacpp_ext._hosts.result\nResult\nc__builtin__\nobject\nNtR"
        b"(dVvalue\nI7\nsVtext\nV7\nsVtokens\n(lI39\nasVfinish_reason\nVstop\nsb."
    )
    assert pickle.loads(stored) == lx.Result(7, "7", [39], "stop")
    assert not private_modules(pickle.loads(stored))
