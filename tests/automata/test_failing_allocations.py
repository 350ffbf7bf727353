import shutil
import subprocess
from pathlib import Path

import pytest

from llamacpp_ext._automata.algebra import encode
from llamacpp_ext._regex.dialects import Bound, Dialect, Mode
from llamacpp_ext._regex.parser import parse
from tests.support.data import ROOT


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_failed_allocation_or_a_limit_is_a_status_and_leaks_nothing(tmp_path):
    native = ROOT / "native"
    sources = [Path(__file__).with_name("failing_allocations.c"), native / "base/base.c", *native.glob("automata/*.c")]
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    includes = [f"-I{native}", f"-I{native / 'automata'}"]
    subprocess.run(["cc", *flags, "-DLX_TEST_ALLOCATIONS", *includes, *sources, "-o", tmp_path / "run"], check=True)
    pattern = r"(?!.*\bfoo)(\d{1,9}[é-ü]?){2,8}(?<=7|x)(bar|baz)*"
    (tmp_path / "expression").write_bytes(encode(parse(pattern, Mode(Dialect.PYTHON, Bound.EXACT)).tree))
    run = subprocess.run([tmp_path / "run", tmp_path / "expression"], capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
    assert int(run.stdout) > 10
