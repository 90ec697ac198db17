"""Neither a trace nor a report holds the program's secrets, unless that is asked for."""

import re
import subprocess
import sys

import pytest
from harness import needs_tool

pytestmark = pytest.mark.usefixtures("gpu_module")
SERVER = """
    import gpu, os, types, vramtrace
    SESSIONS, holder, secret = {}, types.SimpleNamespace(), os.environ["SESSION"]  # COMMENT_HUSH
    with vramtrace.run("test_one"):
        password = "NEARBY_HUSH"
        SESSIONS[secret] = gpu.Block(1)
        SESSIONS[("user", secret.encode())] = gpu.Block(2)
        setattr(holder, secret, gpu.Block(3))
        SESSIONS["weights"] = holder.cached = dict(block=gpu.Block(4), token="INLINE_HUSH")
        globals()[secret] = gpu.Block(6)
        setattr(holder, f"layer{len(SESSIONS)}", gpu.Block(5))
    for user in "ab":
        with vramtrace.run(f"test_url[db://{user}:{secret}@host]"): pass
"""
ARGUMENTS = ["--api-key", "FIRST_HUSH", "hub.token=SECOND_HUSH", "https://me:URL_HUSH@host/x"]


def record(vramtrace, *options):
    script = vramtrace.write("serve.py", SERVER)
    return vramtrace.run(
        sys.executable, script, *ARGUMENTS, options=options, SESSION="COMMENT_HUSH"
    )


def secrets_in_all_outputs(vramtrace, trace):
    vramtrace("pack", trace, "--output", "all.vtpack")
    outputs = [file.read_bytes() for file in trace.iterdir()]
    outputs.append(subprocess.check_output(["zstd", "-dc", vramtrace.folder / "all.vtpack"]))
    commands = [
        ["report", "--format", each] for each in ("text", "json", "html", "junit", "markdown")
    ]
    for command in [*commands, ["export", "--to", "csv"], ["export", "--to", "perfetto"]]:
        outputs.append(vramtrace(*command, "all.vtpack").stdout.encode())
        assert outputs[-1]
    return set(re.findall(rb"([A-Z]+)_HUSH", b" ".join(outputs)))


@needs_tool("zstd")
def test_no_output_holds_a_secret(vramtrace):
    outcome = record(vramtrace)
    assert secrets_in_all_outputs(vramtrace, outcome.trace) == set()
    command = outcome.report["processes"][0]["command"]
    assert command.endswith("serve.py --api-key *** hub.token=*** https://***@host/x")
    assert outcome.run_names[1:] == ["test_url[db://***@host]", "test_url[db://***@host] #2"]


def test_a_path_shows_only_the_codes_own_names(vramtrace):
    assert {each["bytes"]: each["holders"] for each in record(vramtrace).findings[1:]} == {
        1: ["list(__main__.SESSIONS.values())[0].address"],
        2: ["list(__main__.SESSIONS.values())[1].address"],
        3: ["list(__main__.holder.__dict__.values())[0].address"],
        4: [
            "__main__.SESSIONS['weights']['block'].address",
            "__main__.holder.cached['block'].address",
        ],
        5: ["__main__.holder.layer3.address"],
    }


@needs_tool("zstd")
def test_one_option_keeps_everything(vramtrace):
    outcome = record(vramtrace, "--keep-secrets")
    everything = {b"COMMENT", b"NEARBY", b"INLINE", b"FIRST", b"SECOND", b"URL"}
    assert secrets_in_all_outputs(vramtrace, outcome.trace) == everything
    assert "__main__.SESSIONS['COMMENT_HUSH'].address" in outcome.findings[-1]["holders"]
