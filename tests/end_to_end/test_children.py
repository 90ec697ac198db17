"""A child is traced whatever environment it is given, or else it is a gap."""

import os
import shlex
import shutil
import signal
import sys

import pytest
from harness import DEVICE, PROGRAMS, execute, needs_tool, simulator_only

pytestmark = simulator_only  # a real CUDA may need more of the environment
STEPS = PROGRAMS / "steps"
STARTS_CHILD = PROGRAMS / "starts_child"
WAYS = ["execve", "execv", "execvp", "execvpe", "execl", "execlp", "execle", "fexecve"]
WAYS += ["posix_spawn", "posix_spawnp", "system", "popen"]


def after_a_clean_process(vramtrace, script, **environment):
    return vramtrace.run("bash", "-c", f'"$0" tidy && {script}', STEPS, **environment)


def messages(outcome):
    return " ".join(gap["message"] for gap in outcome.report["coverage"]["gaps"])


@pytest.mark.parametrize("way", WAYS)
def test_a_child_with_its_own_environment_is_followed_and_keeps_that(vramtrace, way):
    outcome = vramtrace.run(STARTS_CHILD, way, STEPS, "leak")
    assert (outcome.verdicts, outcome.gaps, outcome.stderr) == ([("leak", 10_000)], [], "")
    command = STARTS_CHILD, way, shutil.which("env"), "--null"
    assert vramtrace.run(*command).stdout == execute(*command, cwd=vramtrace.folder).stdout


@pytest.mark.parametrize(
    "start",
    [
        "env -i env -i sh -c 'exec \"$@\"' sh",
        "LD_PRELOAD=libm.so.6",
        "env -u VRAMTRACE_DIR",
        "env -i /lib64/ld-linux-x86-64.so.2",
    ],
)
def test_a_child_is_followed_through(vramtrace, start):
    outcome = after_a_clean_process(vramtrace, f'{start} "$0" leak')
    assert (outcome.verdicts, outcome.gaps) == ([("leak", 10_000)], [])


@pytest.mark.parametrize("preload", ["libm.so.6", ""])
def test_a_followed_child_has_its_own_preload(vramtrace, preload):
    outcome = after_a_clean_process(vramtrace, f"env -i LD_PRELOAD={preload} env")
    assert (outcome.status, outcome.stdout) == (0, f"done\nLD_PRELOAD={preload}\n")


def test_a_followed_python_has_its_runs_and_its_simulated_devices(vramtrace, gpu_module):
    script = """
        import ctypes, gpu
        KEPT, count = [], ctypes.c_int()
        ctypes.CDLL("libcudart.so.13").cudaGetDeviceCount(ctypes.byref(count))
        def step(): KEPT.append(gpu.Block(count.value))
        for _ in range(5): step()
    """
    command = ["env", "-i", f"LD_LIBRARY_PATH={vramtrace.simulator}", sys.executable]
    outcome = vramtrace.run(
        *command,
        vramtrace.write("child.py", script),
        runs="py:__main__:step",
        options=["--sim-devices", 3],
    )
    assert (outcome.verdicts, outcome.gaps) == ([("leak", 15)], [])


@pytest.mark.parametrize(
    "script", ["env -i ls", "env -i /sbin/ldconfig -p", "(sleep 30 >&- 2>&- & echo $! >pid)"]
)
def test_a_child_that_cannot_have_used_a_gpu_is_no_gap(vramtrace, script):
    outcome = after_a_clean_process(vramtrace, script)
    if (vramtrace.folder / "pid").exists():
        os.kill(int((vramtrace.folder / "pid").read_text()), signal.SIGKILL)
    assert (outcome.status, outcome.stderr) == (0, "")


def test_a_child_that_ends_soon_after_the_command_is_waited_for(vramtrace):
    outcome = after_a_clean_process(vramtrace, '{ (sleep 0.3; "$0" leak) & }')
    assert (outcome.verdicts, outcome.gaps) == ([("leak", 10_000)], [])


def test_a_child_that_is_still_running_is_a_gap(vramtrace):
    os.mkfifo(vramtrace.folder / "pipe")
    script = '{ setsid sh -c "read _ <pipe; true" --token=hunter2 >&- 2>&- & }'
    outcome = after_a_clean_process(vramtrace, script)
    (vramtrace.folder / "pipe").write_text("\n")
    assert (outcome.status, outcome.gaps) == (3, ["untraced-process"])
    assert "(sh -c read _ <pipe; true --token=***) was still running" in messages(outcome)


@pytest.mark.parametrize("removed", ["trace1/*.vtrace", "trace1"])
def test_a_deleted_file_is_a_gap(vramtrace, removed):
    outcome = vramtrace.run("sh", "-c", f'"$0" leak; rm -r {removed}; "$0" tidy', STEPS)
    assert (outcome.status, outcome.gaps) == (3, ["damaged-trace"])


def test_a_child_that_records_elsewhere_is_a_gap(vramtrace):
    record = shlex.join([str(vramtrace.program), "record", *DEVICE])
    for script in f'{record} --trace inner -- "$0" leak', 'VRAMTRACE_DIR=/dev/null "$0" leak':
        outcome = after_a_clean_process(vramtrace, script)
        assert (outcome.status, outcome.gaps) == (3, ["untraced-process"])
    assert vramtrace.report("inner").verdicts == [("leak", 10_000)]
    assert after_a_clean_process(vramtrace, f"{record} --trace idle -- true").status == 0


def test_a_child_that_no_hook_saw_starting_is_a_gap(vramtrace):
    outcome = after_a_clean_process(vramtrace, f'"{STARTS_CHILD}" syscall "$0" linger')
    assert (outcome.status, outcome.gaps) == (3, ["untraced-process"])
    assert "loaded a GPU's driver but not the tracer" in messages(outcome)


@needs_tool("cc")
def test_a_program_with_another_loader_is_left_alone_and_is_a_gap(vramtrace):
    loader = shutil.copy("/lib64/ld-linux-x86-64.so.2", vramtrace.folder / "loader")
    source = vramtrace.write("other.c", "#include <dlfcn.h>\nint main() { return !dlopen(0, 1); }")
    execute("cc", source, f"-Wl,--dynamic-linker={loader}", "-ldl", "-o", source.with_suffix(""))
    outcome = after_a_clean_process(vramtrace, "env -i ./other")
    assert (outcome.status, outcome.gaps) == (3, ["untraced-process"])
    assert "other ran untraced" in messages(outcome)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to give a file to a user")
@pytest.mark.parametrize(("program", "gaps"), [("bash", ["untraced-process"]), ("true", [])])
def test_a_program_that_gains_privileges_is_a_gap_if_it_could_matter(vramtrace, program, gaps):
    copy = shutil.copy(shutil.which(program), vramtrace.folder / "privileged")
    os.chown(copy, 0, 65534)
    os.chmod(copy, 0o2755)
    assert after_a_clean_process(vramtrace, "./privileged -c :").gaps == gaps
    assert vramtrace.run(copy, "-c", ":", options=["--allow-no-gpu"]).gaps == gaps
