#include "quarantine/tables.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <libpq-fe.h>

#include "absl/strings/str_split.h"
#include "base/status.h"
#include "quarantine/parked_rows.h"
#include "walpost/config.pb.h"

namespace walpost::quarantine {
namespace {

using testing::HasSubstr;
using Lacks = relay::ParkedEvent::Lacks;
using Cells = std::map<std::string, const char*>;

// ParkedRecords in hex. Its field 5: table "t", identity 2, content 3 and created_us -1.
const std::string kRow = "2a100a017411020000000000000018032001";
// Its fields 1 to 4: value "v", headers a=b and n=null, partition 0 and timestamp_ms 300.
const std::string kRecord = "0a017612060a016112016212030a016e180020ac02";

// Reads a row of the quarantine table that has these cells in place of the usual ones.
absl::StatusOr<relay::ParkedEvent> Read(Cells cells) {
  cells.merge(Cells{{"commit_lsn", "1/A"},
                    {"ordinal", "3"},
                    {"format_version", "1"},
                    {"lane", "\\x6c"},
                    {"event_id", "42"},
                    {"topic", "orders"},
                    {"record", "\\x"}});
  std::vector<std::string> names = absl::StrSplit(kParkedColumns, ", ");
  std::vector<PGresAttDesc> columns;
  for (std::string& name : names) columns.push_back({.name = name.data()});
  const postgres::Result result(PQmakeEmptyPGresult(nullptr, PGRES_TUPLES_OK));
  PQsetResultAttrs(result.get(), static_cast<int>(columns.size()), columns.data());
  for (int i = 0; i < kParkedColumnCount; ++i) {
    const char* const cell = cells[names.at(i)];
    std::string text = cell == nullptr ? "" : cell;
    PQsetvalue(result.get(), 0, i, text.data(),
               cell == nullptr ? -1 : static_cast<int>(text.size()));
  }
  return ReadParked(result[0]);
}

TEST(QuarantineTablesTest, NamesFoldAsInSqlAndLeaveRoomForTheMarks) {
  const auto names = [](const std::string& table) {
    Config config;
    config.mutable_delivery()->set_quarantine_table(table);
    const absl::StatusOr<QuarantineTables> tables = QuarantineTables::Of(config);
    return tables.ok() ? tables->Fill("{events} {marks}") : MessageOf(tables.status());
  };
  EXPECT_EQ(names("Parked"), R"("public"."parked" "public"."parked_mark")");
  EXPECT_EQ(names(R"("Ops"."a""B")"), R"("Ops"."a""B" "Ops"."a""B_mark")");
  EXPECT_THAT(names(std::string(58, 'x')), HasSubstr("x_mark\""));
  EXPECT_THAT(names(std::string(59, 'x')), HasSubstr("too long"));
  EXPECT_THAT(names("a.b.c"), HasSubstr("delivery.quarantine_table"));
}

TEST(ParkedRowsTest, ReadsBackEveryPartOfTheRecord) {
  const std::string record = "\\x" + kRow + kRecord;
  const relay::ParkedEvent event =
      Read({{"record", record.c_str()}, {"key", "\\x6b"}, {"problem", "large"}}).value();
  EXPECT_EQ(event.position, (relay::Position{Lsn{0x1'0000'000A}, 3}));
  EXPECT_EQ(std::tie(event.lane, event.id, event.topic, event.key, event.value, event.problem),
            std::tuple("l", "42", "orders", "k", "v", "large"));
  EXPECT_EQ(event.headers, (decltype(event.headers){{"a", "b"}, {"n", std::nullopt}}));
  EXPECT_EQ(event.partition, 0);
  EXPECT_EQ(event.timestamp_ms, 300);
  EXPECT_EQ(event.table, "t");
}

TEST(ParkedRowsTest, NullStaysApartFromEmpty) {
  const relay::ParkedEvent null = Read({}).value();
  EXPECT_FALSE(null.key || null.value || null.partition);
  EXPECT_EQ(null.lacks, Lacks::kNothing);
  const relay::ParkedEvent empty = Read({{"key", "\\x"}, {"record", "\\x0a00"}}).value();
  EXPECT_EQ(empty.key, "");
  EXPECT_EQ(empty.value, "");
  EXPECT_EQ(Read({{"lacks", "topic"}})->lacks, Lacks::kTopic);
  EXPECT_EQ(Read({{"lacks", "content"}})->lacks, Lacks::kContent);
}

TEST(ParkedRowsTest, RefusesALaterFormatAndADamagedRecord) {
  EXPECT_THAT(MessageOf(Read({{"format_version", "2"}}).status()), HasSubstr("format version 2"));
  EXPECT_THAT(MessageOf(Read({{"record", "\\x0a0576"}}).status()), HasSubstr("damaged"));
}

TEST(ParkedRowsTest, TheReceiptIsReadFromTheStartOfARecordAlone) {
  const relay::ParkedEvent event = ReadParkedRow("\\x" + kRow + "0a7f76");
  EXPECT_EQ(event.table, "t");
  EXPECT_EQ(event.receipt.identity, 2);
  EXPECT_EQ(event.receipt.content, 3);
  EXPECT_EQ(event.receipt.created_us, -1);
  // As 0.1.0 parked it.
  EXPECT_EQ(ReadParkedRow("\\x" + kRecord).receipt.identity, 0);
}

}  // namespace
}  // namespace walpost::quarantine
