"""The README's commands run, and print what it shows. The docs' links lead somewhere."""

import os
import re
import shutil
import sys

import pytest
from harness import INSTALLED, ROOT, execute, simulator_only

pytestmark = pytest.mark.skipif(bool(INSTALLED), reason="needs the checkout")
README = (ROOT / "README.md").read_text() if not INSTALLED else ""

# What the README calls "your" tests, script and program.
YOUR_PROJECT = {
    "test_model.py": "from gpu import Block\ndef test_model(): Block(8)",
    "train.py": "from gpu import Block\ndef train_step(): Block(8)\n" + "train_step()\n" * 5,
}


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", README, re.M | re.S)


def commands():
    return [line for block in blocks("sh") for line in block.splitlines()]


@simulator_only
@pytest.mark.usefixtures("gpu_module")
def test_the_commands_of_the_readme_succeed(vramtrace, clone, new_environment):
    environment = new_environment()
    path = f"{environment}/bin:{os.environ['PATH']}"
    assert execute("pip", "install", "pytest", PATH=path).returncode == 0
    project = vramtrace.folder / "project"
    for name, text in YOUR_PROJECT.items():
        vramtrace.write(project / name, text)
    shutil.copy(ROOT / "build/tests/frameworks/googletest_suite", project / "my_tests")
    settings = {
        "PATH": path,
        "PYTHONPATH": vramtrace.folder,
        "GTEST_FILTER": "Fixture.*",
        "VRAMTRACE_WHEEL_TREE": vramtrace.prefix,
        "LD_LIBRARY_PATH": vramtrace.simulator,  # stands in for the reader's GPU
    }
    for command in commands():
        if command.startswith("./dev "):
            continue
        folder = clone if command.startswith("pip ") else project
        result = execute("sh", "-c", command, cwd=folder, **settings)
        assert result.returncode == 0, command + result.stdout + result.stderr


def test_ci_runs_the_readmes_test_command():
    assert [each.split("#")[0].strip() for each in commands() if each.startswith("./dev")] == [
        "./dev demo",
        "./dev test",
    ]
    assert "./dev test\n" in (ROOT / ".ci/run").read_text()


@simulator_only
@pytest.mark.usefixtures("torch_python")
def test_the_demo_prints_what_the_readme_shows():
    result = execute("sh", "-c", "./dev demo 2>&1", cwd=ROOT)
    assert result.returncode == 0, result.stdout
    assert blocks("text")
    for block in blocks("text"):
        assert block in result.stdout


def test_every_link_leads_to_a_file_and_a_heading():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    for page in pages:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings
                ]
    assert all(str(page.relative_to(ROOT)) in README for page in ROOT.glob("docs/**/*.md"))


def test_an_include_against_the_ladder_fails_the_lint(clone):
    assert execute(sys.executable, clone / "tools/ladder.py").returncode == 0
    (clone / "analyzer/ledger/new.h").write_text('#include "analyzer/gate/report.h"\n')
    result = execute(sys.executable, clone / "tools/ladder.py")
    assert result.returncode == 1
    assert "analyzer/ledger/new.h includes analyzer/gate/report.h" in result.stderr
