"""The core under AddressSanitizer, with its leak check, UBSan and ThreadSanitizer."""

import platform
import shutil
import subprocess

import pytest

from tests.support.native import (
    EXERCISE,
    HARNESS,
    PLUGIN_PARTS,
    PLUGIN_TARGET,
    build,
    write_plugin_inputs,
    write_programs,
)

ADDRESS = ("-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-DLX_TEST_ALLOCATIONS")
THREAD = ("-O1", "-fsanitize=thread", "-DLX_TEST_ALLOCATIONS")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return write_programs(tmp_path_factory.mktemp("programs"), 150)


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    return build(tmp_path_factory.mktemp("address") / "harness", [EXERCISE, HARNESS], *ADDRESS)


def assert_clean(harness, mode, programs):
    # Older sanitizer runtimes cannot place their shadow memory under the address randomisation of newer kernels.
    fixed_addresses = ["setarch", platform.machine(), "-R"]
    if not shutil.which("setarch") or subprocess.run([*fixed_addresses, "true"], capture_output=True).returncode:
        fixed_addresses = []
    run = subprocess.run([*fixed_addresses, harness, mode, *programs], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, f"{len(programs)} programs\n"), run.stderr[-4000:]


def test_walks_touch_no_wrong_memory_and_leak_none(harness, programs):
    assert_clean(harness, "walk", programs)


def test_every_failed_allocation_is_an_error(harness, programs):
    assert_clean(harness, "allocations", [programs[0], programs[2]])


def test_eight_threads_get_the_masks_of_one_while_the_cache_is_emptied(programs, tmp_path):
    assert_clean(build(tmp_path / "harness", [EXERCISE, HARNESS], *THREAD), "threads", programs[:12])


def test_the_plugin_ends_every_answer_and_survives_damaged_programs(tmp_path):
    sources = [EXERCISE, PLUGIN_TARGET, HARNESS.with_name("replay.c")]
    replay = build(tmp_path / "replay", sources, *ADDRESS, "-O0", "-ldl", core=PLUGIN_PARTS)
    assert_clean(replay, "12", write_plugin_inputs(tmp_path, 25))
