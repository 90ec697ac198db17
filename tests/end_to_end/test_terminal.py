"""Colour, width, help and completion."""

import contextlib
import fcntl
import os
import pty
import re
import shlex
import struct
import subprocess
import termios
import unicodedata

import pytest
from harness import ROOT, environment_with, execute, needs_tool

TRACE = ROOT / "tests/traces/version-1"
SUBCOMMANDS = [
    "run",
    "record",
    "report",
    "diff",
    "hunt",
    "replay",
    "attach",
    "mark",
    "pack",
    "export",
    "doctor",
    "completion",
]
COLOUR = re.compile(r"\x1b\[[\d;]*m")


def on_terminal(*command, width=200, typed=b"", **environment):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, width, 0, 0))
    settings = environment_with({"TERM": "xterm", "NO_COLOR": "", "COLUMNS": ""} | environment)
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    with subprocess.Popen(
        [str(word) for word in command], env=settings, start_new_session=True, **streams
    ):
        os.close(terminal)
        os.write(screen, typed)
        shown = b""
        with contextlib.suppress(OSError):  # Linux's way of saying that the other end is closed
            while part := os.read(screen, 1 << 16):
                shown += part
    os.close(screen)
    return shown.decode().replace("\r\n", "\n")


def columns(line):
    return sum(2 if unicodedata.east_asian_width(each) == "W" else 1 for each in line)


def test_colour_is_only_for_a_terminal_that_wants_it(vramtrace):
    command = [vramtrace.program, "report", TRACE]
    plain = execute(*command).stdout
    shown = on_terminal(*command)
    assert shown.startswith("\x1b[1;31mFAIL\x1b[0m  leak")
    assert COLOUR.sub("", shown) == plain
    assert on_terminal(*command, NO_COLOR=1) == on_terminal(*command, TERM="dumb") == plain
    assert (
        on_terminal(*command, "--format=json", width=30)
        == execute(*command, "--format=json").stdout
    )
    on_terminal(*command, "--output", vramtrace.folder / "out", width=30)
    assert (vramtrace.folder / "out").read_text() == plain


@pytest.mark.parametrize("width", [20, 47, 80])
@pytest.mark.parametrize(
    "words",
    [
        ["report", TRACE],
        ["diff", TRACE, TRACE],
        ["--help"],
        ["hunt", "--help"],
        ["report", "日本語" * 30],
    ],
    ids=["report", "diff", "help", "long help", "error"],
)
def test_output_fits_the_width_and_loses_nothing(vramtrace, words, width):
    shown = COLOUR.sub("", on_terminal(vramtrace.program, *words, width=width))
    assert max(map(columns, shown.splitlines())) <= width
    plain = vramtrace(*words)
    assert "".join(shown.split()) == "".join((plain.stdout + plain.stderr).split())


def test_a_name_that_fits_a_line_is_not_split(vramtrace):
    name = "a/b::" * 7
    assert name in on_terminal(vramtrace.program, "report", name, width=len(name) + 1)


def test_version(vramtrace):
    assert re.fullmatch(r"vramtrace \d+\.\d+\.\d+\n", vramtrace("--version").stdout)


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_help_has_examples_whose_options_exist(vramtrace, subcommand):
    options, examples = vramtrace(subcommand, "--help").stdout.split("Examples:")
    own = [
        shlex.split(each)
        for each in re.findall(rf"^  vramtrace ({subcommand}\b.*)", examples, re.M)
    ]
    assert own
    for word in (word for example in own for word in example if re.match(r"--\w", word)):
        assert f"{word} " in options


CASES = {
    "": SUBCOMMANDS,
    "re": ["record", "report", "replay"],
    "report --f": ["--format", "--fail-on", "--finding"],
    "report --format j": ["json", "junit"],
    "export trace --to ": ["csv", "perfetto"],
    "run --fail-on le": ["leak", "left-behind"],
    "completion ": ["bash", "fish", "zsh"],
}


@pytest.fixture
def path(vramtrace):
    return f"{vramtrace.program.parent}:{os.environ['PATH']}"


@pytest.mark.parametrize(
    ("typed", "offered"), [*CASES.items(), ("report ", []), ("run -- ls --", [])]
)
def test_bash_completes(typed, offered, path):
    script = """source <(vramtrace completion bash)
        COMP_WORDS=(vramtrace "$@") COMP_CWORD=$#; _vramtrace; echo "${COMPREPLY[@]}" """
    assert (
        execute("bash", "-c", script, "bash", *typed.split(" "), PATH=path).stdout.split()
        == offered
    )


@needs_tool("fish")
def test_fish_completes(vramtrace, path):
    vramtrace.write("my-trace/file", "")
    for typed, offered in (CASES | {"report my": ["my-trace/"]}).items():
        script = "vramtrace completion fish | source; complete --do-complete $argv"
        result = execute(
            "fish",
            "--no-config",
            "-c",
            script,
            f"vramtrace {typed}",
            PATH=path,
            cwd=vramtrace.folder,
            HOME=vramtrace.folder,
        )
        assert sorted(result.stdout.split()) == sorted(offered)


@needs_tool("zsh")
def test_zsh_completes_from_the_installed_file(vramtrace, path):
    functions = shlex.quote(str(vramtrace.prefix / "share/zsh/site-functions"))
    vramtrace.write(".zshrc", f"fpath+={functions}; autoload compinit; compinit -u")
    typed = f"vramtrace expo\t{TRACE} --t\tc\t\nexit\n".encode()
    shown = on_terminal("zsh", "-i", typed=typed, PATH=path, ZDOTDIR=vramtrace.folder)
    assert "lifetime_ns" in shown
