#include <gtest/gtest.h>

#include "base/lsn.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"

namespace walpost {
namespace {

TEST(LsnTest, ReadsAndWritesPostgresSpelling) {
  EXPECT_EQ(Lsn::Parse("16/B374D848"), Lsn{0x16B374D848});
  EXPECT_EQ(Lsn{0x16B374D848}.ToString(), "16/B374D848");
  for (const char* bad : {"", "16", "16/", "/1", "1/2/3", "1/100000000", "-1/0"}) {
    EXPECT_EQ(Lsn::Parse(bad), std::nullopt) << bad;
  }
}

TEST(StatusTest, ContextKeepsKindDetailAndHint) {
  const absl::StatusOr<int> result =
      ContinuityError("slot %s is gone", "a").Detail("Since %d.", 3).Hint("Recover.");
  const absl::Status status = WithContext(result.status(), "cannot stream");
  EXPECT_EQ(ExitCode(status), 3);
  EXPECT_EQ(OneLine(status), "cannot stream: slot a is gone. Since 3. Recover.");
}

TEST(TextTest, ControlsAndInvalidBytesStayText) {
  EXPECT_EQ(Printable("Zoë\n\x1b[2J\xc2\x9b\xff\xe2\x82"), R"(Zoë\x0a\x1b[2J\xc2\x9b\xff\xe2\x82)");
  EXPECT_LT(Quoted(std::string(1 << 20, 'x')).size(), 400U);
}

TEST(TextTest, AShellTakesAWordAsItWasWritten) {
  EXPECT_EQ(ShellWord("7f0c-1e"), "7f0c-1e");
  EXPECT_EQ(ShellWord("$(id) 'a' \\\n"), R"($'$(id) \x27a\x27 \\\x0a')");
}

TEST(UnitsTest, ReadsWhatPeopleType) {
  EXPECT_EQ(ParseDuration("1h30m"), absl::Minutes(90));
  EXPECT_EQ(ParseDuration("7 Days"), absl::Hours(7 * 24));
  EXPECT_EQ(ParseDuration("250ms"), absl::Milliseconds(250));
  EXPECT_EQ(ParseSize("32MiB"), 32U << 20);
  EXPECT_EQ(ParseSize("1.5 kB"), 1536U);
  EXPECT_EQ(ParseSize("4096"), 4096U);
  for (const char* bad : {"", "30", "-1s", "s", "1x", "infs"}) {
    EXPECT_EQ(ParseDuration(bad), std::nullopt) << bad;
  }
}

TEST(UnitsTest, RoundsForPeople) {
  EXPECT_EQ(HumanDuration(absl::Seconds(11520)), "3h12m");
  EXPECT_EQ(HumanSize(3U << 29), "1.5 GiB");
  EXPECT_EQ(HumanCount(1002003), "1,002,003");
}

}  // namespace
}  // namespace walpost
