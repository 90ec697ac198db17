"""The data in known_causes.json, against the libraries that it describes."""

import fnmatch
import json
import re

import pytest
from harness import CACHE, PROGRAMS, ROOT, SOURCES, execute, line_of, need

CAUSES = json.loads((ROOT / "analyzer/analysis/sites/known_causes.json").read_text())
LIBRARIES = (
    r"lib(torch_cuda(_linalg)?|c10_cuda|cu(blas|blasLt|dart|dnn|fft|rand|solver|sparse)|nccl)"
)


def function_in(symbol):
    """The name without its return type, template arguments, parameters and version."""
    symbol = symbol.replace("(anonymous namespace)::", "")
    removed = 1
    while removed:
        symbol, removed = re.subn(r"<[^<>]*>", "", symbol)
    return re.split("[(@]", symbol)[0].split()[-1]


def test_each_entry_is_whole_and_fits_a_screen():
    assert len({cause["id"] for cause in CAUSES}) == len(CAUSES)
    for cause in CAUSES:
        assert cause.keys() & {"functions", "files", "modules", "api"}, cause["id"]
        assert all(cause[key] for key in ("cause", "advice", "source")), cause["id"]
        assert max(map(len, cause["advice"].splitlines())) <= 98, cause["id"]


@pytest.mark.slow
def test_each_function_exists_in_the_real_libraries(torch_python):
    for_cuda = [
        cause
        for cause in CAUSES
        if "files" not in cause and not cause["id"].startswith(("sycl-", "dpnp-"))
    ]
    wanted = {function for cause in for_cuda for function in cause.get("functions", [])}
    last_words = re.compile("|".join(each.rstrip(":*").split("::")[-1] for each in wanted))
    found = set()
    libraries = [
        each
        for each in torch_python.parents[1].glob("lib/*/site-packages/**/lib/lib*.so*")
        if re.fullmatch(LIBRARIES, each.name.split(".")[0])
    ]
    libraries += need(CACHE / "jax", "JAX").glob("lib/*/site-packages/jax_plugins/*/xla_cuda*.so")
    for library in libraries:
        for table in ([], ["--dynamic"]):
            listing = execute("nm", "--demangle", "--defined-only", "--no-sort", *table, library)
            for line in listing.stdout.splitlines():
                _, kind, symbol = line.split(maxsplit=2)
                if kind in "tTW" and last_words.search(symbol):
                    found.add(function_in(symbol))
    assert [each for each in wanted if not fnmatch.filter(found, each)] == []


@pytest.mark.parametrize(("mode", "status"), [("once", 0), ("each-run", 1)])
def test_a_programs_own_plans_may_not_pile_up(vramtrace, mode, status):
    outcome = vramtrace.run(PROGRAMS / "plans", mode)
    source = SOURCES / "plans.cpp"
    expected = {("one-time", line_of(source, "// shared"), 1)}
    if mode == "each-run":
        expected.add(("leak", line_of(source, "// forgotten"), 10))
    assert outcome.status == status
    assert {(f["verdict"], f["site"]["line"], f["blocks"]) for f in outcome.findings} == expected
    assert all("cufftDestroy" in finding["advice"] for finding in outcome.findings)


@pytest.mark.parametrize("keeps", [False, True])
def test_a_loaders_pinned_batches(vramtrace, torch_python, keeps):
    script = f"""
        import torch
        kept = []
        data = torch.zeros(40, 1024)
        for batch in torch.utils.data.DataLoader(data, num_workers=1, pin_memory=True):
            doubled = batch.cuda(non_blocking=True) * 2
            kept += [batch] * {keeps}
    """
    outcome = vramtrace.run(torch_python, vramtrace.write("loader.py", script))
    problems = [each for each in outcome.findings if each["fails"]]
    assert [(each["kind"], each["site"]["function"]) for each in problems] == [
        ("host", "pin_memory")
    ] * keeps
    assert (outcome.status, outcome.gaps) == (keeps, [])
