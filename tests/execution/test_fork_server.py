"""The fork server, with plain scripts in the place of Ray's workers."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from writerid_bench.execution.fork_server import fork_server

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a fork server")

SCRIPT = """
import json, os, sys
loaded = [name for name in ("ray.tune", "sklearn.svm", "torch") if name in sys.modules]
import numpy
told = [__name__, sys.argv[1:], os.environ.get("GIVEN")]
print(json.dumps([os.getpid(), loaded, told, numpy.random.rand()]), flush=True)
sys.stdin.read()
"""
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


@pytest.fixture(scope="module")
def python():
    with fork_server() as command:
        yield command
    assert not Path(command[-1]).parent.exists()


@pytest.fixture
def script(tmp_path):
    (file := tmp_path / "script.py").write_text(SCRIPT)
    return file


def answer(python, script):
    env = os.environ | {"GIVEN": "yes"}
    return json.loads(subprocess.check_output([*python, script, "a b"], env=env, input=b""))


def test_a_script_finds_its_libraries_loaded_and_its_own_random_state(python, script):
    (_, loaded, told, number), other = answer(python, script), answer(python, script)
    assert loaded == ["ray.tune", "sklearn.svm"]
    assert told == ["__main__", ["a b"], "yes"]
    assert number != other[-1]


@pytest.mark.parametrize("killed", [0, 1])
def test_a_client_and_its_script_end_together(python, script, killed):
    with psutil.Popen([*python, script], **PIPES) as client:
        pair = [client, psutil.Process(json.loads(client.stdout.readline())[0])]
        assert os.getpgid(pair[1].pid) == pair[1].pid != client.pid
        pair[killed].kill()
        assert not psutil.wait_procs(pair, timeout=10)[1]


def test_a_script_has_its_client_s_limit_on_open_files(python, script):
    script.write_text("import os; print(os.sysconf('SC_OPEN_MAX'))")
    limited = ["sh", "-c", 'ulimit -Sn 321 && exec "$@"', "sh", *python, script]
    assert subprocess.check_output(limited) == b"321\n"


def test_without_a_server_the_script_runs_in_a_new_python(python, script):
    _, loaded, told, _ = answer([*python[:-1], script.with_name("gone")], script)
    assert (loaded, told) == ([], ["__main__", ["a b"], "yes"])


def test_a_killed_driver_leaves_neither_the_server_nor_its_folder():
    program = (
        "from writerid_bench.execution.fork_server import fork_server\n"
        "with fork_server() as python: input(python[-1] + '\\n')"
    )
    with psutil.Popen([sys.executable, "-c", program], **PIPES) as driver:
        folder, (server,) = Path(driver.stdout.readline()).parent, driver.children()
        driver.kill()
        assert not psutil.wait_procs([server], timeout=120)[1]
    assert not folder.exists()
