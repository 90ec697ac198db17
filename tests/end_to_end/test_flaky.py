"""`diff` and `hunt`."""

import json
import sys

import pytest
from harness import DEVICE, ROOT, simulator_only

JOB = """
    import gpu, sys, vramtrace
    model = gpu.Block(int(sys.argv[1]))
    kept = []
    with vramtrace.run("steady"):
        gpu.Block(64)
    with vramtrace.run("keeps"):
        kept.append(gpu.Block(int(sys.argv[2])))
    with vramtrace.run("peaks"):
        gpu.Block(int(sys.argv[3]))
"""

# Counts its attempts in a file, and does as it is told in the third.
FLAKY = """
    import gpu, os, pathlib, subprocess, sys, time, vramtrace
    count = pathlib.Path("count")
    count.write_text((count.read_text() if count.exists() else "") + "x")
    print("attempt", len(count.read_text()), flush=True)
    with vramtrace.run("only"):
        gpu.Block(8)
        if count.read_text() == "xxx":
            exec(sys.argv[1])
"""


def test_diff_names_the_sites_and_tests_that_hold_more(vramtrace, gpu_module):
    a = vramtrace.run(sys.executable, vramtrace.write("a/job.py", JOB), 100, 10, 50, PYTHONPATH=".")
    moved = vramtrace.write("b/job.py", "\n\n" + JOB)
    b = vramtrace.run(sys.executable, moved, 400, 30, 20, PYTHONPATH=".")
    diff = json.loads(vramtrace("diff", a.trace, b.trace, "--format", "json").stdout)
    assert [(each["a_bytes"], each["b_bytes"]) for each in diff["sites"]] == [(100, 400), (10, 30)]
    assert [
        (each["name"], each["b"]["left_bytes"], each["b"]["peak_bytes"]) for each in diff["tests"]
    ] == [("keeps", 30, 30), ("peaks", 0, 20)]
    assert "+300 bytes" in vramtrace("diff", a.trace, b.trace).stdout
    assert "the same in both" in vramtrace("diff", a.trace, a.trace).stdout
    assert vramtrace("diff", a.trace, "missing").returncode == 2


def hunt(vramtrace, action, *options):
    script = vramtrace.write("flaky.py", FLAKY)
    (vramtrace.folder / "count").unlink(missing_ok=True)
    return vramtrace("hunt", *DEVICE, *options, "--", sys.executable, script, action)


def test_hunt_keeps_the_failure_and_the_last_pass(vramtrace, gpu_module):
    for name, action, words in [
        ("exits", "sys.exit(7)", "attempt 3 failed with exit status 7"),
        ("leaks", "kept = gpu.Block(99)", "attempt 3 has a failing finding"),
    ]:
        result = hunt(vramtrace, action, "--trace", name)
        folder = vramtrace.folder / name
        assert (result.returncode, words in result.stdout) == (1, True), result.stderr
        assert sorted(each.name for each in folder.iterdir()) == ["failing", "passing"]
        assert (folder / "passing/output.txt").read_text() == "attempt 2\n"
        assert (folder / "failing/order.txt").read_text() == "only\n"
    assert "+99 bytes" in result.stdout
    assert vramtrace("report", folder / "failing").returncode == 1


@simulator_only  # where CUDA starts within the time-out
def test_hunt_ends_a_hang_and_its_children(vramtrace, gpu_module):
    action = "child = subprocess.Popen(['setsid', 'sleep', '100'])\n"
    action += "print(child.pid, flush=True); child.wait()"
    result = hunt(vramtrace, action, "--trace", "hunt", "--timeout", "3s")
    assert (result.returncode, "attempt 3 hung" in result.stdout) == (1, True)
    assert "(only) never ended" in result.stdout
    child = (vramtrace.folder / "hunt/failing/output.txt").read_text().split()[-1]
    state = vramtrace.untraced("cat", f"/proc/{child}/stat").stdout
    assert state == "" or ") Z" in state


def test_hunt_that_catches_nothing(vramtrace, gpu_module):
    result = hunt(vramtrace, "pass", "--attempts", 4, "--trace", "hunt")
    assert (result.returncode, (vramtrace.folder / "count").read_text()) == (0, "xxxx")
    assert hunt(vramtrace, "pass", "--trace", "hunt").returncode == 2  # it is not empty now
    assert (vramtrace.folder / "hunt/passing/output.txt").exists()


@simulator_only
@pytest.mark.slow
def test_hunt_names_the_guilty_test_of_a_shuffled_suite(vramtrace, torch_python):
    vramtrace.write("test_flaky.py", (ROOT / "samples/flaky_order/test_flaky.py").read_text())
    # Each attempt is shuffled by the next seed: 3, 2, 1.
    shuffle = (
        'echo >>seeds; exec "$0" -m pytest -p randomly --randomly-seed=$((4 - $(wc -l <seeds)))'
    )
    result = vramtrace(
        "hunt", *DEVICE, "--sim-memory", "1GiB", "--", "sh", "-c", shuffle, torch_python
    )
    assert result.returncode == 1, result.stderr
    assert (
        "test_warm_cache left 500 MiB, and then test_flaky.py::test_decode ran out" in result.stdout
    )
    assert "In A it did not come first." in result.stdout
