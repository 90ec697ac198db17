#include "proto/secrets.h"

#include <gtest/gtest.h>

#include <random>

#include "analyzer/reports/html/source_secrets.h"

namespace vramtrace {
namespace {

using Arguments = std::vector<std::string>;

TEST(Secrets, AreMaskedHoweverTheyAreWritten) {
  const std::pair<std::string, std::string> cases[] = {
      {"--token=a b", "--token=***"},
      {"HF_TOKEN=hf_a", "HF_TOKEN=***"},
      {"+wandb.apiKey=1234", "+wandb.apiKey=***"},
      {"--api-keys=a,b", "--api-keys=***"},
      {"run --db-password 'a b' --fast", "run --db-password *** --fast"},
      {"A=1 AWS_SECRET_ACCESS_KEY=a/b train", "A=1 AWS_SECRET_ACCESS_KEY=*** train"},
      {R"({"lr": 1, "password": "a\"b"})", R"({"lr": 1, "password": ***})"},
      {R"(run "{\"secret\": \"a\"}")", R"(run "{\"secret\": ***}")"},
      {"run --token \\\n  a --api-key\tb\\ c --pw=\"d\"e f",
       "run --token \\\n  *** --api-key\t*** --pw=*** f"},
      {R"({"tokens":["a", "b"],"c":1})", R"({"tokens":***,"c":1})"},
      {"aws configure set aws_secret_access_key a", "aws configure set aws_secret_access_key ***"},
      {"--db=me:a@tcp(host)/name", "--db=***@tcp(host)/name"},
      {"Authorization: Bearer a", "Authorization: ***"},
      {"login(token = 'a')", "login(token = ***"},
      {"--url=postgres://me:p@ss/word@db:5432/x", "--url=postgres://***@db:5432/x"},
      {"git+https://ghp_a@host/repo", "git+https://***@host/repo"},
      {"https://host/file?v=1&X-Amz-Signature=a&b=2",
       "https://host/file?v=1&X-Amz-Signature=***&b=2"}};
  for (const auto& [given, masked] : cases) {
    EXPECT_EQ(mask_arguments({given}), Arguments{masked});
    EXPECT_EQ(mask_arguments({masked}), Arguments{masked});
  }
  EXPECT_EQ(mask_arguments({"-password", "-a", "b"}), (Arguments{"-password", "***", "b"}));
  EXPECT_EQ(mask_arguments({"model.token", "a", "--api-keys", "b", "c", "--fast", "d"}),
            (Arguments{"model.token", "***", "--api-keys", "***", "***", "--fast", "d"}));
}

TEST(Secrets, OtherArgumentsStay) {
  const Arguments plain = {"pytest",           "tests/test_token.py::test_key",
                           "--max-tokens",     "128",
                           "--tokenizer=gpt2", "--use-auth-token",
                           "--keyframes",      "a",
                           "https://host/a@b", "assert key == 1"};
  EXPECT_EQ(mask_arguments(plain), plain);
}

TEST(Secrets, InSourceOnlyLiteralsAreMasked) {
  const std::pair<std::string, std::string> cases[] = {
      {"f(key=len, token=b'a', device='cuda')", "f(key=len, token=b'***', device='cuda')"},
      {"token: str = f'a'; cache[key] = g('b')", "token: str = f'***'; cache[key] = g('b')"},
      {"f(g(auth=('me', 'a')), 'b')", "f(g(auth=('***', '***')), 'b')"},
      {"env['API_KEY'] = get('TOKEN', 'a')", "env['API_KEY'] = get('***', '***')"},
      {"run(['--token', 'a', 'b', '--key=c'])  # it's",
       "run(['--token', '***', 'b', '--key=***'])  # it's"},
      {"get('https://me:a@host')", "get('https://***@host')"}};
  for (const auto& [given, masked] : cases) EXPECT_EQ(mask_source_line(given), masked);
}

TEST(Secrets, NoSurroundingsKeepAValueFromBeingMasked) {
  std::mt19937 random(1);
  const Arguments pieces = {"key", "--", "=", ":", "://", "@", "\"", "'", "\\", " ", "?", "&", "a"};
  for (int round = 0; round < 5000; ++round) {
    std::string noise;
    for (size_t count = random() % 10; count > 0; --count)
      noise += pieces[random() % pieces.size()];
    const Arguments masked =
        mask_arguments({noise, "--token=HUSH" + noise, "--key", "HUSH" + noise});
    EXPECT_EQ((masked[1] + masked[3]).find("HUSH"), std::string::npos) << noise;
  }
}

}  // namespace
}  // namespace vramtrace
