"""The command that an error gives for a missing extra."""

import importlib.metadata
import shlex
import sys

import pytest
from packaging.requirements import Requirement

from llamacpp_ext._extras import install_advice


def command(extra):
    return shlex.split(install_advice(extra).partition("with: ")[2])


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ("llamacpp", {"llama-cpp-python", "pillow"}),
        ("mlx", {"mlx-lm", "mlx"}),
        ("benchmark", {"llguidance", "llama-cpp-python"}),
    ],
)
def test_it_names_the_extras_packages_and_never_ours(extra, expected):
    python, *words = command(extra)
    assert (python, words[:3]) == (sys.executable, ["-m", "pip", "install"])
    names = {Requirement(word).name for word in words[3:]}
    assert expected <= names and not names & {"llamacpp-ext", "pydantic"}


def test_a_platforms_marker_stays():
    (marker,) = filter(None, (Requirement(word).marker for word in command("mlx")[4:]))
    assert [marker.evaluate({"sys_platform": name}) for name in ("linux", "darwin")] == [True, False]


def test_an_environment_of_uv_gets_uvs_command(tmp_path, monkeypatch):
    (tmp_path / "METADATA").write_text('Name: llamacpp-ext\nRequires-Dist: a>=1; extra == "x"\n')
    (tmp_path / "INSTALLER").write_text("uv")
    monkeypatch.setattr(importlib.metadata, "distribution", lambda _: importlib.metadata.Distribution.at(tmp_path))
    monkeypatch.setattr(sys, "executable", "/My Files/python")
    assert command("x") == ["uv", "pip", "install", "--python", "/My Files/python", "a>=1"]


def test_a_checkout_that_is_not_installed_is_sent_to_its_clone(monkeypatch):
    monkeypatch.setattr(importlib.metadata.Distribution, "discover", lambda **_: iter(()))
    assert command("mlx") == [sys.executable, "-m", "pip", "install", ".[mlx]"]
