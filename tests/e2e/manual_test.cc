// The manual is held against the product.
#include <gmock/gmock.h>

#include <filesystem>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "e2e/fixture.h"

namespace walpost::test {
namespace {

namespace fs = std::filesystem;

// The pieces of `text` that lie between `open` and the next `close`.
std::vector<std::string> Between(const std::string& text, const std::string& open,
                                 const std::string& close) {
  std::vector<std::string> pieces = absl::StrSplit(text, open);
  pieces.erase(pieces.begin());
  for (std::string& piece : pieces) piece.resize(std::min(piece.size(), piece.find(close)));
  return pieces;
}

using ManualTest = EndToEndTest;

// The first block has the scripts, which CI runs itself.
TEST_F(ManualTest, TheReadmesCommandsWork) {
  const auto blocks = Between(ReadFile(SourcePath("README.md")), "```sh\n", "```");
  ASSERT_EQ(blocks.size(), 2);
  const std::string commands = absl::StrReplaceAll(
      blocks[1],
      {{"postgresql://app@localhost/shop", url()}, {"localhost:9092", kafka().address()}});
  const ScratchDir folder;
  const ScratchDir programs;
  fs::create_symlink(Walpost::Binary(), programs.Path("walpost"));
  const std::string path =
      programs.path() + ":" + postgres().bin_directory() + ":" + Environment("PATH");
  const Outcome outcome = RunCommand(
      {"bash", "-ec", "trap 'kill $(jobs -p); wait' EXIT\n" + commands},
      {.directory = folder.path(), .environment = {{"PATH", path}}, .without_prefix = "WALPOST_"});
  ASSERT_EQ(outcome.exit_code, 0) << outcome;
  EXPECT_THAT(kafka().Read("outbox.event.order"),
              testing::Contains(testing::Field(&KafkaRecord::value, R"({"total": 42.50})")));
}

TEST(ManualLinkTest, EveryLinkLeadsToAFile) {
  std::vector<fs::path> pages(fs::directory_iterator(SourcePath("docs")), {});
  pages.emplace_back(SourcePath("README.md"));
  int links = 0;
  for (const fs::path& page : pages) {
    if (page.extension() != ".md") continue;
    for (const std::string& link : Between(ReadFile(page), "](", ")")) {
      if (link.starts_with("http")) continue;
      ++links;
      EXPECT_TRUE(fs::exists(page.parent_path() / link.substr(0, link.find('#'))))
          << page << " links to " << link;
    }
  }
  EXPECT_GT(links, 0);
}

}  // namespace
}  // namespace walpost::test
