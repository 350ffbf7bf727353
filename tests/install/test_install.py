"""The package installs in a clean environment and does its main job there."""

import os
import re
import shutil
import subprocess
import sys
import venv
import zipfile
from importlib.metadata import requires
from pathlib import Path

import pytest

from tests.support.data import ROOT

SOURCES = ["pyproject.toml", "setup.py", "build_native.py", "MANIFEST.in", "README.md", "LICENSE"]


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


def test_the_wheel_is_abi3_and_owns_one_name(wheel):
    assert "-cp310-abi3-" in wheel.name
    names = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {name for name in names if not name.endswith(".dist-info")} == {"llamacpp_ext"}


def test_the_wheel_works_with_the_lowest_versions_of_its_dependencies(wheel, tmp_path):
    lowest = [re.sub(">=", "==", line) for line in requires("llamacpp-ext") if "extra ==" not in line]
    assert lowest and all("==" in line for line in lowest)
    # The oldest numpy and cffi have no wheels for later versions of Python.
    assert_does_its_main_job(tmp_path, wheel, *(lowest if sys.version_info < (3, 12) else ()))


def test_a_git_url_works(checkout, tmp_path):
    assert_does_its_main_job(tmp_path, f"git+{checkout.as_uri()}")
