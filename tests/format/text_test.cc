// PostgreSQL's spellings read, Java's written, and Java's regular expressions.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "format/iso_time.h"
#include "format/java_number.h"
#include "format/pattern.h"
#include "format/pg_text.h"

namespace walpost::format {
namespace {

using Texts = std::vector<std::pair<std::string, std::string>>;

constexpr int64_t kDay = 86'400;
constexpr int64_t kYear2000 = 946'684'800;

TEST(PgTextTest, ReadsTimestampsInAnyZoneAndEra) {
  const absl::Time start = absl::FromUnixSeconds(kYear2000);
  const std::vector<std::pair<std::string, absl::Time>> cases = {
      {"2000-01-01", start},
      {"2000-03-01 00:00:00", start + absl::Hours(24 * (31 + 29))},
      {"2000-01-01 05:30:00+05:30", start},
      {"1999-12-31 23:00:00-01", start},
      {"2000-01-01 00:19:32+00:19:32", start},
      {"2000-01-01T00:00:00.25Z", start + absl::Milliseconds(250)},
      {"2000-01-01T00:00:00.123456789Z", start + absl::Microseconds(123'456)},
      // 400 years have 146,097 days, and 1 BC is the year 0.
      {"0001-01-01 00:00:00 BC", start - absl::Seconds(5 * kDay * 146'097)},
      {"10000-01-01", start + absl::Seconds(20 * kDay * 146'097)},
      {"infinity", absl::InfiniteFuture()},
      {"-infinity", absl::InfinitePast()},
  };
  for (const auto& [text, time] : cases) EXPECT_EQ(ParseTimestamp(text), time) << text;
  for (const char* bad : {"", "now", "2000-01", "2000-13-01", "2000-01-32", "01/02/2000",
                          "2000-01-01 25:00", "2000-01-01 00:60", "2000-01-01 00:00 CET"}) {
    EXPECT_EQ(ParseTimestamp(bad), std::nullopt) << bad;
  }
}

TEST(PgTextTest, EachPartOfAnIntervalHasItsOwnSign) {
  for (const auto& [text, parts] : Texts{
           {"00:00:00", "0 0 0"},
           {"1 year 2 mons 3 days 04:05:06.5", "14 3 4h5m6.5s"},
           {"-1 years -1 mons +1 day -00:00:01", "-13 1 -1s"},
           {"-00:30:00", "0 0 -30m"},
           {"2562047788:00:54.775807", "0 0 2562047788h54.775807s"},
           {"1 week", "refused"},
           {"P1D", "refused"},
           {"", "refused"},
       }) {
    const std::optional<Interval> read = ParseInterval(text);
    EXPECT_EQ(read ? absl::StrFormat("%d %d %s", read->months, read->days,
                                     absl::FormatDuration(read->time))
                   : "refused",
              parts);
  }
}

TEST(PgTextTest, ReadsArraysOfOneDimension) {
  for (const auto& [text, elements] : Texts{
           {"{}", ""},
           {R"({a,NULL,"NULL",""})", "<a><none><NULL><>"},
           {R"({"a,b","}","\"\\"})", R"(<a,b><}><"\>)"},
           {"[-1:0]={1,2}", "<1><2>"},
           {"{{1},{2}}", "refused"},
           {"{1", "refused"},
           {"[0:1]", "refused"},
       }) {
    Buffer scratch;
    std::string seen;
    const bool read = ForEachArrayElement(text, scratch, [&](Bytes element) {
      absl::StrAppendFormat(&seen, "<%s>", element.value_or("none"));
      return true;
    });
    EXPECT_EQ(read ? seen : "refused", elements);
  }
}

TEST(PgTextTest, ReadsByteaOnlyInHex) {
  for (const auto& [text, bytes] : Texts{{"\\x", ""},
                                         {"\\x68ff", "h\xff"},
                                         {"\\x6", "refused"},
                                         {"\\x6g", "refused"},
                                         {"\\150i", "refused"},
                                         {"", "refused"}}) {
    Buffer out;
    EXPECT_EQ(AppendByteaBytes(text, out) ? out.view() : "refused", bytes) << text;
  }
}

TEST(IsoTimeTest, CutsFractionsAndSignsYearsAsJavaDoes) {
  const absl::Time start = absl::FromUnixSeconds(kYear2000);
  const std::vector<std::tuple<absl::Time, int, std::string>> cases = {
      {start, kShortestFraction, "2000-01-01T00:00:00"},
      {start, 3, "2000-01-01T00:00:00.000"},
      {start + absl::Microseconds(1'200), kShortestFraction, "2000-01-01T00:00:00.0012"},
      {absl::FromUnixMicros(-1), 3, "1969-12-31T23:59:59.999"},
      {start + absl::Seconds(20 * kDay * 146'097), 0, "+10000-01-01T00:00:00"},
      {start - absl::Seconds(6 * kDay * 146'097), 0, "-0400-01-01T00:00:00"},
  };
  for (const auto& [time, digits, text] : cases) {
    Buffer out;
    AppendIsoTimestamp(time, digits, out);
    EXPECT_EQ(out.view(), text);
  }
}

TEST(JavaNumberTest, UnscaledBytesAreTheShortestTwosComplement) {
  for (const auto& [text, hex] : Texts{{"0", "00"},
                                       {"127", "7f"},
                                       {"128", "0080"},
                                       {"-128", "80"},
                                       {"-129", "ff7f"},
                                       {"-0.01", "ff"},
                                       {"2.56", "0100"},
                                       {"-256", "ff00"},
                                       {"18446744073709551615", "00ffffffffffffffff"}}) {
    Buffer scratch;
    BigDecimal decimal;
    ASSERT_TRUE(BigDecimal::Parse(text, scratch, decimal)) << text;
    Buffer bytes;
    decimal.AppendUnscaledBytes(bytes);
    Buffer out;
    AppendHex(bytes.view(), out);
    EXPECT_EQ(out.view(), hex) << text;
  }
}

TEST(JavaNumberTest, EveryDoubleReadsBackAndIsItsOwnSpelling) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the same every run.
  for (int i = 0; i < 20'000; ++i) {
    const double value = i % 2 == 0
                             ? std::bit_cast<double>(random())
                             : static_cast<double>(random() % 100'000) / std::pow(10, i % 13);
    if (!std::isfinite(value)) continue;
    Buffer spelled;
    AppendJavaDouble(value, spelled);
    ASSERT_EQ(std::strtod(std::string(spelled.view()).c_str(), nullptr), value);
    Buffer again;
    AppendRespelledFraction(absl::StrReplaceAll(std::string(spelled.view()), {{"E", "0e"}}), again);
    ASSERT_EQ(again.view(), spelled.view());
  }
}

TEST(PatternTest, MatchesWholeTextsAndGivesUpOnRunawayOnes) {
  EXPECT_TRUE(Pattern::Compile("a|ab")->Matches("ab"));
  EXPECT_FALSE(Pattern::Compile("a")->Matches("a\n"));
  EXPECT_FALSE(Pattern::Compile("a")->Matches("A"));
  EXPECT_FALSE(Rewrite::Compile("(a+)+[bc]", "x")->Apply(std::string(60, 'a')).ok());
}

TEST(RewriteTest, ReplacesAsConnectsRegexRouterDoes) {
  const std::vector<std::tuple<std::string, std::string, std::string>> cases = {
      {"(.*)-(.*)", "$2.$1", "eu.order"},
      {"(?<kind>[a-z]+)-eu", "to.${kind}", "to.order"},
      {"(order)-eu", "$10", "order0"},
      {"(x)?(.*)", "<$1>$0", "<>order-eu"},
      {".*", "\\$1", "$1"},
      {"order", "only a part matches", "order-eu"},
      {"order|order-eu", "first", "first-eu"},
      {"(.*)", "$2", "refused"},
      {"(.*)", "${kind}", "refused"},
      {"(", "", "refused"},
  };
  for (const auto& [regex, replacement, topic] : cases) {
    absl::StatusOr<Rewrite> rewrite = Rewrite::Compile(regex, replacement);
    EXPECT_EQ(rewrite.ok() ? rewrite->Apply("order-eu").value_or("failed") : "refused", topic)
        << regex;
  }
}

}  // namespace
}  // namespace walpost::format
