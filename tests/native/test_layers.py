"""The C sources depend on one another in one direction."""

import re
from graphlib import TopologicalSorter

from tests.support.data import ROOT

NATIVE = ROOT / "native"
CORE_LAYERS = ["base", "vocabulary", "lexeme", "grammar", "match", "llama"]
MAY_INCLUDE = {
    **{folder: CORE_LAYERS[: at + 1] for at, folder in enumerate(CORE_LAYERS)},
    "automata": ["base", "automata"],
    "llama/plugin": ["llama", "llama/plugin", ""],
    "python": ["match"],
}
SOURCES = {
    path.relative_to(NATIVE).as_posix(): re.sub(r"/\*.*?\*/", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path in NATIVE.rglob("*.[ch]")
}


def includes(name):
    return re.findall(r'#include "(.*)"', SOURCES[name])


def folder_of(name):
    return name.rpartition("/")[0]


def test_a_folder_includes_only_the_folders_below_it():
    upward = [
        (name, header)
        for name in filter(folder_of, SOURCES)
        for header in includes(name)
        if header != "llamacpp_ext.h" and folder_of(header) not in MAY_INCLUDE[folder_of(name)]
    ]
    assert upward == []


def test_calls_between_files_go_down_and_form_no_cycle():
    """The public header is visible everywhere, so includes alone would miss a call to a public function."""
    files = {name: text for name, text in SOURCES.items() if name.endswith(".c") and folder_of(name) in CORE_LAYERS}
    definition = re.compile(r"^(?!static)\w[^(;=\n]*\b(lx_\w+)\(", re.MULTILINE)
    home = {function: name for name, text in files.items() for function in definition.findall(text)}
    assert home["lx_matcher_new"] == "match/matcher.c"
    calls = {name: {home[word] for word in re.findall(r"\w+", text) if word in home} for name, text in files.items()}
    for name, callees in calls.items():
        assert set(map(folder_of, callees)) <= set(MAY_INCLUDE[folder_of(name)]), name
    TopologicalSorter({name: callees - {name} for name, callees in calls.items()}).prepare()


def test_the_one_file_at_the_top_holds_the_whole_core():
    core = [name for name in SOURCES if name.endswith(".c") and folder_of(name) in CORE_LAYERS]
    assert [name for name in SOURCES if not folder_of(name) and name.endswith(".c")] == ["llamacpp_ext.c"]
    assert sorted(includes("llamacpp_ext.c")) == sorted(core)
