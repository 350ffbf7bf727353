import os
import subprocess
import sys
import tempfile

import pyarrow.parquet

from tests.support.data import ROOT
from tests.support.models import smollm_q8

# A Ray of its own, which reports to nobody, and has room for two actors and a writer on any machine.
PROGRAM = """
import runpy, sys, ray
ray.init("local", num_cpus=3, include_dashboard=False, object_store_memory=100 << 20)
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""
# The second keeps Ray on loopback, on Linux too.
OFFLINE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def test_each_row_gets_its_fields_or_its_error(tmp_path):
    rows = ["id,body", "1,Ada is 36 years old.", "2," + "word " * 3000, '3,"Bob, who is 41, called."']
    (tmp_path / "mails.csv").write_text("\n".join(rows))
    arguments = [smollm_q8(tmp_path), tmp_path / "mails.csv", tmp_path / "people", "--column", "body", "--actors", "2"]
    # Even with its reports off, Ray asks the clouds' metadata services where it runs, unless this file tells it.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    with tempfile.TemporaryDirectory() as short_folder:  # Ray's sockets need a short path.
        quiet = {"HOME": str(tmp_path), "RAY_TMPDIR": short_folder, "RAY_worker_niceness": "0", **OFFLINE}
        command = [sys.executable, "-c", PROGRAM, ROOT / "examples" / "ray_extract.py", *arguments]
        run = subprocess.run(command, env=os.environ | quiet, capture_output=True, text=True, timeout=900)
    assert run.returncode == 0, run.stderr[-3000:]
    ada, long, bob = pyarrow.parquet.read_table(tmp_path / "people").sort_by("id").to_pylist()
    assert [(row["name"], row["age"], row["error"]) for row in (ada, bob)] == [("Ada", 36, None), ("Bob", 41, None)]
    assert (long["name"], "context" in long["error"]) == (None, True)
