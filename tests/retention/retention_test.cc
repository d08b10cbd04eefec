#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "base/status.h"
#include "retention/archive_file.h"
#include "retention/budget.h"
#include "retention/partitions.h"
#include "retention/prune_rule.h"
#include "support/scratch.h"

namespace walpost::retention {
namespace {

using receipts::Fate;

constexpr int64_t kDayUs = 86'400'000'000;

TEST(PruneRuleTest, ByDefaultOnlyDeliveredAndLeftOutRowsGo) {
  for (int i = 0; i <= static_cast<int>(Fate::kUnknown); ++i) {
    const auto fate = static_cast<Fate>(i);
    for (const int64_t created_us : {kDayUs, outbox::Receipt::kUnknownTime}) {
      EXPECT_EQ(PruneRule().MayGo({.created_us = created_us, .fate = fate}),
                fate == Fate::kDelivered || fate == Fate::kRedirected || fate == Fate::kLeftOut)
          << i;
    }
  }
}

TEST(PruneRuleTest, GivingUpProofSparesRowsThatAreKnownToBeUnsent) {
  const PruneRule rule{.unproven_before_us = 20 * kDayUs,
                       .receipts_begin = absl::FromUnixMicros(10 * kDayUs)};
  const std::vector<std::tuple<Fate, int, bool>> cases = {
      {Fate::kUnproven, 5, true},    {Fate::kUnknown, 15, false},    {Fate::kMissing, 15, false},
      {Fate::kPassedOver, 15, true}, {Fate::kPassedOver, 20, false}, {Fate::kInFlight, 5, false},
      {Fate::kParked, 5, false},     {Fate::kSkipped, 5, false},
  };
  for (const auto& [fate, day, goes] : cases) {
    EXPECT_EQ(rule.MayGo({.created_us = day * kDayUs, .fate = fate}), goes)
        << static_cast<int>(fate) << " on day " << day;
  }
  EXPECT_FALSE(rule.IsUnprovenButGoes({.created_us = kDayUs, .fate = Fate::kDelivered}));
}

TEST(BudgetTest, AllowsTheFirstWorkAndRestsAfterEvenTheShortest) {
  Budget budget;
  EXPECT_TRUE(budget.allows());
  budget.Spend(absl::ZeroDuration());
  EXPECT_FALSE(budget.allows());
}

TEST(PartitionTest, IsQuotedForSqlButNotForPeople) {
  const Partition partition{.schema = "Sales", .name = "a\"b"};
  EXPECT_EQ(partition.Sql(), R"("Sales"."a""b")");
  EXPECT_EQ(partition.Display(), "Sales.a\"b");
}

class ArchiveFileTest : public testing::Test {
 protected:
  absl::StatusOr<std::unique_ptr<ArchiveFile>> Open() {
    return ArchiveFile::Open(folder_.Path("archive"));
  }

  test::ScratchDir folder_;
};

TEST_F(ArchiveFileTest, IsPrivateAndKeepsEarlierRunsLines) {
  for (const char* line : {"one\n", "two\n"}) EXPECT_TRUE(Open().value()->Append(line).ok());
  EXPECT_EQ(folder_.Read("archive"), "one\ntwo\n");
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(folder_.Path("archive")).permissions(),
            perms::owner_read | perms::owner_write);
}

TEST_F(ArchiveFileTest, DropsItsOwnTornLineAndEndsAnyOther) {
  const std::string start = R"({"walpost_archive":1,)";
  const std::string whole = start + "\"id\":1}\n";
  std::vector<std::pair<std::string, std::string>> cases = {
      {whole, whole},
      {start + "\"id", ""},
      {whole + "{\"wal", whole},
      {whole + "a note", whole + "a note\n"},
      {R"({"walpost_archive":2,)", "{\"walpost_archive\":2,\n"},
  };
  // The file is searched backwards in blocks of 64 KiB.
  for (const size_t torn : {65'535, 65'536, 65'537, 200'000})
    cases.emplace_back(whole + start + std::string(torn - start.size(), 'x'), whole);
  for (const auto& [before, after] : cases) {
    folder_.Write("archive", before);
    EXPECT_TRUE(Open().value()->Append("next\n").ok());
    EXPECT_TRUE(folder_.Read("archive") == after + "next\n")
        << before.size() << " bytes: " << before.substr(0, 60);
  }
}

TEST_F(ArchiveFileTest, HasOneWriterAtATime) {
  auto first = Open().value();
  EXPECT_TRUE(InUse.Is(Open().status()));
  first.reset();
  EXPECT_TRUE(Open().ok());
}

TEST_F(ArchiveFileTest, AWriteThatDoesNotFitLeavesNoPartOfALine) {
  const auto file = Open().value();
  ASSERT_TRUE(file->Append("one\n").ok());
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{6, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const absl::Status status = file->Append("two\n");
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(Failure.Is(status)) << status;
  EXPECT_EQ(folder_.Read("archive"), "one\n");
}

TEST_F(ArchiveFileTest, AMissingFolderIsTheUsersToMend) {
  EXPECT_TRUE(ConfigError.Is(ArchiveFile::Open(folder_.Path("none/archive")).status()));
}

}  // namespace
}  // namespace walpost::retention
