#include "analyzer/reports/wording.h"

#include <gtest/gtest.h>

#include "analyzer/util/names.h"
#include "analyzer/util/quantities.h"
#include "analyzer/util/user_error.h"

namespace vramtrace {
namespace {

TEST(Wording, Sizes) {
  EXPECT_EQ(size_text(1), "1 byte");
  EXPECT_EQ(size_text(1023), "1,023 bytes");
  EXPECT_EQ(size_text(8'519'680), "8.125 MiB");
  EXPECT_EQ(size_text(3ULL << 30), "3 GiB");
}

TEST(Wording, SizesAsPeopleTypeThem) {
  EXPECT_EQ(parse_size("4096", ""), 4096U);
  EXPECT_EQ(parse_size("2GB", ""), 2'000'000'000U);
  EXPECT_EQ(parse_size("1.5 GiB", ""), 3ULL << 29);
  EXPECT_EQ(parse_size("512m", ""), 512U << 20);
  for (const char* bad : {"", "GB", "-1G", "0", "1,5GB", "2 gigs", "nan", "inf", "99999999999T"}) {
    EXPECT_THROW(parse_size(bad, ""), UserError) << bad;
  }
}

TEST(Wording, NamesCannotSteerATerminal) {
  EXPECT_EQ(printable("a\x1b[2Jb\n"), "a\\x1b[2Jb\\x0a");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable("caf\xe9"), "caf\\xe9");
  EXPECT_EQ(printable("größe 测试 🙂"), "größe 测试 🙂");
}

TEST(Wording, FunctionsReadAsPeopleWriteThem) {
  const std::pair<const char*, const char*> cases[] = {
      {"main", "main"},
      {"helper.isra.0", "helper"},
      {"_ZN2at4cuda24getCurrentCUDABlasHandleEv", "at::cuda::getCurrentCUDABlasHandle"},
      {"_ZN12_GLOBAL__N_14leakEi.cold", "leak"},
      {"_Z4makeIfEPT_m", "make"},
      {"_ZNK6BufferIiE4sizeEv", "Buffer::size"},
      {"_ZN6BufferclEi", "Buffer::operator()"},
      {"_ZltRK1AS1_", "operator<"},
      {"_Znwm", "operator new"},
      {"_ZZ4mainENKUlvE_clEv", "main::{lambda#1}::operator()"},
  };
  for (const auto& [symbol, expected] : cases) EXPECT_EQ(readable_function(symbol), expected);
}

}  // namespace
}  // namespace vramtrace
