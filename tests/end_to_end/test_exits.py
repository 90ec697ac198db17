"""What a native program never frees, who holds it, and the line to change."""

import pytest
from harness import execute, line_of, needs_tool, simulator_only

pytestmark = needs_tool("c++")
LEVELS = [pytest.param("-O0", marks=pytest.mark.slow), "-O2"]


def summary(outcome):
    return {
        each["bytes"]: (each["verdict"], each["fails"], each["holders"])
        for each in outcome.findings
    }


PLAIN = """
    #include <stdlib.h>
    #include <unistd.h>
    #include <vramtrace.h>
    void *global, *volatile sink;
    __attribute__((noinline))
    void* table(void) { static void* one; if (!one) cudaMalloc(&one, 30); return one; }
    int main(int argc, char** argv) {
      void *before, *after, *scratch;
      cudaStream_t stream;
      cudaMalloc(&before, 1000);
      cudaMalloc(&global, 200);
      sink = 0;
      table();
      cudaStreamCreate(&stream);
      for (int pass = 0; pass < atoi(argv[1]); ++pass) {
        if (*argv[2] == 'm') vramtrace_run_begin("pass");
        cudaMalloc(&scratch, 64);
        cudaFree(scratch);
        if (*argv[2] == 'm') vramtrace_run_end();
      }
      cudaMalloc(&after, 4);
      if (*argv[2] == 'r') cudaDeviceReset();
      if (*argv[2] == 'a') _exit(0);
      return *argv[2] == 'f';
    }
"""
UNMARKED = {
    1000: ("left-behind", True, []),
    4: ("left-behind", True, []),
    200: ("left-behind", False, ["global"]),
    30: ("one-time", False, ["table()::one"]),
}
STREAM = {0: ("left-behind", False, [])}


@pytest.mark.parametrize("level", LEVELS)
def test_a_process_is_judged_at_its_exit(vramtrace, level):
    program = vramtrace.compile(
        "plain.c", PLAIN, level, f"-I{vramtrace.prefix}/include", compiler="cc"
    )
    source = program.with_suffix(".c")
    for passes in 0, 10:
        outcome = vramtrace.run(program, passes, "-")
        assert (outcome.status, outcome.gaps, summary(outcome)) == (1, [], UNMARKED | STREAM)
        assert outcome.findings[0]["site"]["line"] == line_of(source, "&before")
    assert (
        f"global (plain.c:{line_of(source, '*global')})"
        in vramtrace("report", outcome.trace, "--all").stdout
    )
    assert summary(vramtrace.run(program, 10, "resets")) == UNMARKED

    marked = vramtrace.run(program, 10, "marked")
    assert (marked.status, summary(marked)) == (0, STREAM)
    assert (
        f"never freed: 1,000 bytes at plain.c:{line_of(source, '&before')}"
        in vramtrace("report", marked.trace).stdout
    )

    assert not any(each["fails"] for each in vramtrace.run(program, 0, "fails").findings)
    assert vramtrace.run(program, 0, "abrupt").gaps == ["no-runs"]


SUITE = """
    #include <gtest/gtest.h>
    #include <map>
    #include <memory>
    struct Buffer {
      void* data;
      explicit Buffer(size_t bytes) { cudaMalloc(&data, bytes); }
      ~Buffer() { cudaFree(data); }
    };
    namespace engine { std::map<int, std::unique_ptr<Buffer>> plans; }
    std::map<int, void*> raw;
    Buffer& workspace() { static Buffer one(6400); return one; }
    void remember() {
      static std::vector<std::unique_ptr<Buffer>> all; all.emplace_back(new Buffer(7));
    }
    struct Solver : testing::Test {
      static inline void* matrix;
      static void SetUpTestSuite() { cudaMalloc(&matrix, 90000); }
    };
    struct Tidy : testing::Test {
      static inline Buffer* shared;
      static void SetUpTestSuite() { shared = new Buffer(555); }
      static void TearDownTestSuite() { delete shared; }
    };
    TEST_F(Solver, Works) {}
    TEST(Fine, UsesWorkspace) { workspace(); }
    TEST(Held, Plan) { engine::plans[1] = std::make_unique<Buffer>(300); }
    TEST(Held, Raw) { void* block; cudaMalloc(&block, 20); raw[1] = block; }
    TEST(Lost, One) { new Buffer(100); }
    TEST(Lost, Other) { new Buffer(101); }
    TEST(Piles, A) { remember(); }
    TEST(Piles, B) { remember(); }
    TEST(Piles, C) { remember(); }
    TEST_F(Tidy, Works) {}
    struct Resets : testing::Test { void TearDown() override { cudaDeviceReset(); } };
    TEST_F(Resets, DISABLED_Forgets) { void* block; cudaMalloc(&block, 8000); }
    TEST_F(Resets, DISABLED_Frees) { Buffer local(1); }
"""


@pytest.mark.parametrize("level", LEVELS)
def test_holders_and_sites_in_a_suite(vramtrace, level):
    program = vramtrace.compile("suite.cpp", SUITE, level, "-lgtest", "-lgtest_main")
    outcome = vramtrace.run(program)
    assert summary(outcome) == {
        90000: ("left-behind", True, ["Solver::matrix"]),
        6400: ("one-time", False, ["workspace()::one"]),
        300: ("left-behind", True, ["engine::plans"]),
        20: ("left-behind", True, ["raw"]),
        100: ("left-behind", True, []),
        101: ("left-behind", True, []),
        21: ("leak", True, ["remember()::all"]),
    }
    found = {each["bytes"]: each for each in outcome.findings}
    assert found[90000]["runs"] == ["Solver.SetUpTestSuite"]
    assert {size for size in found if found[size]["never_freed"]} == {90000, 20, 100, 101}
    assert found[101]["site"]["line"] == line_of(program.with_suffix(".cpp"), "Buffer(101)")
    assert not any(
        "simulator" in frame["module"] for each in found.values() for frame in each["stack"]
    )

    rules = vramtrace.write("rules", "\n".join(found[size]["suppression"] for size in (100, 300)))
    for test, status in ("Lost.One", 0), ("Lost.Other", 1), ("Held.Plan", 0), ("Held.Raw", 1):
        assert (
            vramtrace.run(
                program, f"--gtest_filter={test}", options=["--suppressions", rules]
            ).status
            == status
        )

    repeated = vramtrace.run(program, "--gtest_filter=Solver.*:Tidy.*", "--gtest_repeat=5")
    assert repeated.verdicts == [("leak", 5 * 90000)]

    disabled = program, "--gtest_also_run_disabled_tests"
    routine = vramtrace.run(*disabled, "--gtest_filter=Resets.*")
    assert (routine.status, summary(routine)) == (0, {8000: ("left-behind", False, [])})
    once = vramtrace.run(*disabled, "--gtest_filter=Lost.One:*Frees")
    assert (once.status, once.verdicts) == (1, [("left-behind", 100)])


CONTAINERS = """
    #include <list>
    #include <map>
    #include <unordered_map>
    #include <vector>
    struct Plan { int kind; void* data; };
    std::map<int, void*> tree;
    std::unordered_map<int, void*> table;
    std::list<Plan> chain;
    std::vector<Plan*> plans;
    std::vector<void*> emptied, row;
    cudaStream_t stream;
    #define FILL(bytes, keep) \
      for (int key = 0; key < 3; ++key) { void* block; cudaMalloc(&block, bytes); keep; }
    int main() {
      cudaStreamCreate(&stream);
      FILL(1, tree[key] = block)
      FILL(10, table[key] = block)
      FILL(100, chain.push_back({key, block}))
      FILL(1000, plans.push_back(new Plan{key, block}))
      FILL(10000, emptied.push_back(block))
      FILL(100000, row.push_back(block))
      emptied.clear();
    }
"""


def held_in_containers(vramtrace, *flags):
    program = vramtrace.compile("containers.cpp", CONTAINERS, *flags)
    return {
        each["bytes"]: [(one["path"], one["blocks"]) for one in each["holder_details"]]
        for each in vramtrace.run(program, runs="process").findings
        if each["bytes"]
    }


@pytest.mark.parametrize(
    "flags",
    [
        [],
        pytest.param(["-fsanitize=address"], marks=simulator_only),
        pytest.param(["-Wl,--no-as-needed", "-l:libtcmalloc_minimal.so.4"], marks=simulator_only),
    ],
    ids=["glibc", "sanitizer_build", "tcmalloc_as_another_heap"],
)
def test_a_container_holds_only_what_is_in_it(vramtrace, flags):
    assert held_in_containers(vramtrace, *flags) == {
        3: [("tree", 3)],
        30: [("table", 3)],
        300: [("chain", 3)],
        3000: [("plans", 3)],
        30000: [],
        300000: [("row", 3)],
    }


@simulator_only
@pytest.mark.parametrize("flag", ["-l:libjemalloc.so.2", "-fsanitize=leak"])
def test_only_vectors_are_followed_in_another_heap(vramtrace, flag):
    held = held_in_containers(vramtrace, "-Wl,--no-as-needed", flag)
    assert held == {3: [], 30: [], 300: [], 3000: [], 30000: [], 300000: [("row", 3)]}


# So many addresses, so far apart, that most words of any code could be one of them.
CROWDED = """
    #include <sys/mman.h>
    #include <vector>
    void* kept;
    int main() {
      void* low = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_32BIT, -1, 0);
      cudaHostRegister(low, 4096, 0);
      cudaHostUnregister(low);
      cudaMalloc(&kept, 77);
      std::vector<void*> blocks(100000);
      for (void*& block : blocks) cudaMalloc(&block, 1);
      for (void* block : blocks) cudaFree(block);
    }
"""


def test_code_is_not_searched_for_holders(vramtrace):
    outcome = vramtrace.run(vramtrace.compile("crowded.cpp", CROWDED), runs="process")
    assert summary(outcome)[77][2] == ["kept"]
    assert "vdso" not in outcome.notes


MEMBERS = """
    struct Array {
      void* data;
      void allocate(int bytes) { cudaMalloc(&data, bytes); }
    };
    struct Model {
      Array weights, biases;
      Model() {
        weights.allocate(1000);
        biases.allocate(24);
      }
    };
    void* upload(int bytes) { void* block; cudaMalloc(&block, bytes); return block; }
    void check(bool fails) {
      void* scratch;
      cudaMalloc(&scratch, 5);
      if (!fails) cudaFree(scratch);
    }
    int main() {
      for (int pass = 0; pass < 12; ++pass) {
        Model model;
        Array trial;
        trial.allocate(8);
        cudaFree(trial.data);
        cudaFree(upload(60));
        upload(70);
        check(false);
        check(true);
      }
    }
"""


@pytest.mark.parametrize("level", LEVELS)
def test_a_wrappers_guilty_caller_is_the_site(vramtrace, level):
    outcome = vramtrace.run(vramtrace.compile("members.cpp", MEMBERS, level))
    assert [(each["bytes"], each["site"]["function"]) for each in outcome.findings] == [
        (12 * 1024, "Model::Model"),
        (12 * 70, "main"),
        (12 * 5, "check"),
    ]
    assert "Nothing releases" not in vramtrace("report", outcome.trace, "--all").stdout


def test_a_missing_frame_is_said_to_be_missing(vramtrace):
    source = """
        #include <thread>
        void* staging;
        int main() { std::thread([] { cudaMallocHost(&staging, 4096); }).join(); }
    """
    outcome = vramtrace.run(vramtrace.compile("tail.cpp", source, "-O2"), runs="process")
    text = vramtrace("report", outcome.trace).stdout
    assert (outcome.verdicts, "after a tail call on a thread" in text) == (
        [("left-behind", 4096)],
        True,
    )


def test_a_block_has_the_name_that_nvtx_gave_it(vramtrace):
    source = """
        #include <nvtx3/nvToolsExtMem.h>
        int main() {
          nvtxMemRegionNameDesc_t name{};
          cudaMalloc((void**)&name.region.pointer, 4096);
          name.regionRefType = NVTX_MEM_REGION_REF_TYPE_POINTER;
          name.nameType = NVTX_MESSAGE_TYPE_ASCII;
          name.name.ascii = "keys";
          nvtxMemRegionsNameBatch_t names{NVTX_EXT_COMPATID_MEM, sizeof names};
          names.regionElements = &name, names.regionElementSize = sizeof name;
          names.regionCount = 1;
          nvtxMemRegionsName(nullptr, &names);
        }
    """
    outcome = vramtrace.run(vramtrace.compile("named.cpp", source))
    assert [each["block_names"] for each in outcome.findings] == [["keys"]]
    assert '"keys"' in vramtrace("report", outcome.trace).stdout


@simulator_only
@pytest.mark.slow
@needs_tool("rustc")
def test_rust(vramtrace):
    source = """
        #[link(name = "cudart")]
        extern "C" { fn cudaMalloc(block: *mut usize, bytes: usize) -> i32; }
        static mut TABLE: usize = 0;
        fn main() {
            let mut lost = 0;
            unsafe { cudaMalloc(&mut lost, 1000) };
            unsafe { cudaMalloc(std::ptr::addr_of_mut!(TABLE), 30) };
        }
    """
    path = vramtrace.write("lose.rs", source)
    assert (
        execute("rustc", "-g", path, "-L", vramtrace.simulator, cwd=vramtrace.folder).returncode
        == 0
    )
    outcome = vramtrace.run("./lose")
    assert summary(outcome) == {
        1000: ("left-behind", True, []),
        30: ("left-behind", False, ["lose::TABLE"]),
    }
    assert outcome.findings[0]["site"] == {
        "function": "lose::main",
        "file": str(path),
        "line": line_of(path, "&mut lost"),
    }


@simulator_only
@pytest.mark.parametrize("slot", ["global", "member->data"])
def test_a_dangling_pointer_holds_nothing(vramtrace, slot):
    source = """
        struct Plan { void* data; }* member = new Plan;
        void* global;
        int main() {
          cudaMalloc(&SLOT, 64);
          cudaFree(SLOT);
          void* lost;
          cudaMalloc(&lost, 64);
          return lost != SLOT;
        }
    """
    outcome = vramtrace.run(vramtrace.compile("dangles.cpp", source, f"-DSLOT={slot}"))
    assert (outcome.report["command_status"], outcome.status, outcome.findings[0]["holders"]) == (
        0,
        1,
        [],
    )


def test_a_maps_nodes_are_not_taken_for_handles_among_many_blocks(vramtrace):
    source = """
        #include <map>
        #include <vector>
        std::map<int, void*> plans;
        int main() {
          cudaStream_t stream;  // the driver keeps it in the program's heap
          cudaStreamCreate(&stream);
          std::vector<void*> passing(30000);
          for (void*& each : passing) cudaMalloc(&each, 1);
          for (int key = 0; key < 500; ++key) cudaMalloc(&plans[key], 8);
          for (void* each : passing) cudaFree(each);
          cudaStreamDestroy(stream);
        }
    """
    outcome = vramtrace.run(vramtrace.compile("plans.cpp", source), runs="process")
    [finding] = [each for each in outcome.findings if each["kind"] == "device"]
    assert [(each["path"], each["blocks"]) for each in finding["holder_details"]] == [
        ("plans", 500)
    ]
