"""The package installs in a clean environment and does its main job there."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import venv
import zipfile
from importlib.metadata import requires
from pathlib import Path

import jsonschema
import pytest

from tests.support.data import ROOT
from tests.support.servers import real_server
from tests.support.serving import chat_body, serving

SOURCES = ["pyproject.toml", "setup.py", "build_native.py", "MANIFEST.in", "README.md", "LICENSE"]
TEXT = {"type": "string"}
STORY = {"type": "object", "properties": {"title": TEXT, "story": TEXT}, "required": ["title", "story"]}


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in SOURCES:
        shutil.copy(ROOT / name, folder)
    for name in ("llamacpp_ext", "bridges", "native"):
        shutil.copytree(
            ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.so", "*.dylib", "*.pyd", "__pycache__")
        )
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Copy", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(checkout):
    """`build` makes the wheel from the sdist, so this tries both."""
    run(sys.executable, "-m", "build", cwd=checkout)
    return next(checkout.glob("dist/*.whl"))


def assert_does_its_main_job(folder, *requirements):
    venv.create(folder / "venv", with_pip=True, symlinks=True)
    python = folder / "venv" / "bin" / "python"
    run(python, "-m", "pip", "install", *requirements, cwd=folder)
    assert run(python, shutil.copy(Path(__file__).with_name("main_job.py"), folder), cwd=folder) == "ok\n"
    return python


def assert_extracts_and_serves_on_its_plugin(python, folder):
    """The extra is installed by the command that the error advises. Only the plugin ends an answer in time."""
    program = [python, "-m", "llamacpp_ext"]
    refused = subprocess.run([*program, "serve", "--model", "m.gguf"], cwd=folder, capture_output=True, text=True)
    run(*shlex.split(refused.stderr.partition("with: ")[2]), cwd=folder)
    (folder / "story.json").write_text(json.dumps(STORY))
    plugin = Path(run(*program, "llama-server", "--plugin-path", cwd=folder).strip())
    with (
        real_server(plugin=plugin) as server,
        serving("--server", server.url, python=python, cwd=folder, PYTHONPATH="") as front,
    ):
        flags = ["--server", server.url, "--max-tokens", "14", "--text", "Ann went to sea."]
        extracted = run(*program, "extract", "story.json", *flags, cwd=folder)
        reply = front.http.post("/v1/chat/completions", json=chat_body(json_schema=STORY, max_tokens=14)).json()
    for text in (extracted, reply["choices"][0]["message"]["content"]):
        jsonschema.validate(json.loads(text), STORY)


def test_the_wheel_is_abi3_and_owns_one_name(wheel):
    assert "-cp310-abi3-" in wheel.name
    names = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {name for name in names if not name.endswith(".dist-info")} == {"llamacpp_ext"}


def test_the_wheel_works_with_the_lowest_versions_of_its_dependencies(wheel, tmp_path):
    lowest = [re.sub(">=", "==", line) for line in requires("llamacpp-ext") if "extra ==" not in line]
    assert lowest and all("==" in line for line in lowest)
    # The oldest numpy and cffi have no wheels for later versions of Python.
    python = assert_does_its_main_job(tmp_path, wheel, *(lowest if sys.version_info < (3, 12) else ()))
    assert_extracts_and_serves_on_its_plugin(python, tmp_path)


def test_a_git_url_works(checkout, tmp_path):
    python = assert_does_its_main_job(tmp_path, f"git+{checkout.as_uri()}")
    assert_extracts_and_serves_on_its_plugin(python, tmp_path)
