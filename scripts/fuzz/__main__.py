"""Fuzzes the parsers, the matcher and the plugin under AddressSanitizer and UBSan. It needs libFuzzer and atheris.

python -m scripts.fuzz [regex gbnf schema saved core plugin] [--minutes 10]

Corpora and findings stay in .cache/fuzz. Give a finding to --replay to run it alone.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from scripts.datasets import ROOT
from tests.support.native import (
    EXERCISE,
    HARNESS,
    PLUGIN_PARTS,
    PLUGIN_TARGET,
    build,
    write_plugin_inputs,
    write_programs,
)

PARSERS = ("regex", "gbnf", "schema")
TARGETS = (*PARSERS, "saved", "core", "plugin")
SANITIZE = ["-O1", "-fsanitize=address,undefined", "-fsanitize-trap=undefined", "-fno-sanitize=function"]

Launch = tuple[list[str | Path], dict[str, str]]


def prepare_native(target: str, folder: Path, corpus: Path) -> Launch:
    programs = write_programs(corpus, 100)
    if target == "saved":
        harness = build(folder / "harness", [EXERCISE, HARNESS], "-DLX_TEST_ALLOCATIONS")
        subprocess.run([harness, "save", *programs], check=True, capture_output=True)
        for program in programs:
            program.unlink()
    flags = [*SANITIZE, "-fsanitize=fuzzer", *["-DSAVED"] * (target == "saved")]
    fuzzer = build(folder / "fuzzer", [EXERCISE, Path(__file__).with_name("core_target.c")], *flags, compiler="clang")
    return [fuzzer, "-max_len=20000"], {}


def prepare_plugin(target: str, folder: Path, corpus: Path) -> Launch:
    write_plugin_inputs(corpus, 100)
    flags = [*SANITIZE, "-fsanitize=fuzzer", "-DLX_TEST_ALLOCATIONS"]
    fuzzer = build(folder / "fuzzer", [EXERCISE, PLUGIN_TARGET], *flags, compiler="clang", core=PLUGIN_PARTS)
    return [fuzzer, "-max_len=20000"], {}


def prepare_parser(target: str, folder: Path, corpus: Path) -> Launch:
    """The target runs on a copy of the package whose extensions are built with the sanitizers."""
    import atheris

    tree = folder / "tree"
    shutil.rmtree(tree, ignore_errors=True)
    for part in ("llamacpp_ext", "native"):
        shutil.copytree(ROOT / part, tree / part, ignore=shutil.ignore_patterns("*.so"))
    flags = " ".join([*SANITIZE, "-g", "-fsanitize=fuzzer-no-link"])
    compiler = os.environ | {"CC": "clang", "LDSHARED": "clang -shared", "CFLAGS": flags}
    builder = shutil.copy(ROOT / "build_native.py", tree)
    subprocess.run([sys.executable, builder, "core", "automata"], check=True, env=compiler)
    # Python itself leaks at exit. The native targets check for leaks.
    environment = {
        "LD_PRELOAD": str(Path(atheris.path()) / "asan_with_fuzzer.so"),
        "ASAN_OPTIONS": "detect_leaks=0",
        "PYTHONPATH": os.pathsep.join([str(tree), str(ROOT)]),
    }
    return [sys.executable, Path(__file__).with_name("parser_fuzzer.py"), target, corpus, "-max_len=600"], environment


def fuzz(target: str, minutes: float, replay: Path | None) -> int:
    folder = ROOT / ".cache" / "fuzz" / target
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    prepare = prepare_parser if target in PARSERS else prepare_plugin if target == "plugin" else prepare_native
    command, environment = prepare(target, folder, corpus)
    limits = [f"-max_total_time={int(minutes * 60)}", "-timeout=300", "-rss_limit_mb=6000", "-print_final_stats=1"]
    inputs = replay.resolve() if replay else corpus
    return subprocess.run([*command, *limits, inputs], cwd=folder, env=os.environ | environment).returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="*", metavar="TARGET")
    parser.add_argument("--minutes", type=float, default=10, help="for each target")
    parser.add_argument("--replay", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"no target is named {', '.join(sorted(unknown))}")
    failed = [target for target in arguments.targets or TARGETS if fuzz(target, arguments.minutes, arguments.replay)]
    sys.exit(f"Findings in: {', '.join(failed)}" if failed else 0)


main()
