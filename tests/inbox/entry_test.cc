#include "inbox/entry.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/status.h"
#include "walpost/config.pb.h"

namespace walpost::inbox {
namespace {

using testing::HasSubstr;
using Headers = std::vector<outbox::Header>;

constexpr std::string_view kWithNul("a\0b", 3);

absl::StatusOr<Entry> Convert(const outbox::Record& record) {
  return ToEntry(record, 41, **outbox::PayloadReader::Create(Config()), /*has_keys=*/false);
}

TEST(EntryTest, TheLastCloudEventsIdOutranksAnyOther) {
  const std::vector<std::pair<Headers, Identity>> cases = {
      {{}, {"", ""}},
      {{{"ID", "1"}}, {"", ""}},
      {{{"id", "1"}, {"id", "2"}}, {"", "2"}},
      {{{"ce_id", "c"}, {"id", "1"}, {"ce_source", "/shop"}}, {"/shop", "c"}},
      {{{"ce_id", std::nullopt}, {"id", "1"}}, {"", "1"}},
      {{{"id", "\xff\x01"}, {"ce_source", kWithNul}}, {"\\x610062", "\\xff01"}},
  };
  for (const auto& [headers, identity] : cases) {
    EXPECT_EQ(IdentityOf({.headers = headers}), identity) << identity.id;
  }
}

TEST(EntryTest, KeepsTheRecordsPlaceAndEveryHeader) {
  const absl::StatusOr<Entry> entry =
      Convert({.topic = "orders",
               .headers = {{"id", "7"}, {"none", std::nullopt}, {"q\"", "a\n"}, {"\xff", kWithNul}},
               .partition = 3});
  ASSERT_TRUE(entry.ok()) << entry.status();
  EXPECT_EQ(std::tie(entry->topic, entry->partition, entry->offset, entry->id),
            std::tuple("orders", 3, 41, "7"));
  EXPECT_EQ(entry->headers, R"({"id":"7","none":null,"q\"":"a\n","\\xff":"\\x610062"})");
}

TEST(EntryTest, WhatPostgresCannotHoldAsTextBecomesHex) {
  struct Case {
    Bytes bytes;
    std::optional<std::string> key, payload, payload_bytes;
  };
  for (const Case& c : std::vector<Case>{
           {std::nullopt},
           {"", "", ""},
           {"é", "é", "é"},
           {kWithNul, "\\x610062", std::nullopt, "\\x610062"},
           {"\xc3", "\\xc3", std::nullopt, "\\xc3"},
       }) {
    const Entry entry =
        Convert({.key = c.bytes, .value = c.bytes, .headers = {{"id", "1"}}}).value();
    EXPECT_EQ(std::tie(entry.key, entry.payload, entry.payload_bytes),
              std::tie(c.key, c.payload, c.payload_bytes));
  }
}

TEST(EntryTest, RefusesWhatCannotBeIndexedOrRead) {
  const std::string half(1000, 'x');
  const std::string longer = half + "x";
  const std::string doubled_by_hex(1000, '\xff');
  EXPECT_TRUE(Convert({.headers = {{"id", half}, {"ce_source", half}}}).ok());
  const std::vector<std::pair<Headers, std::string>> cases = {
      {{}, "no id"},
      {{{"id", ""}}, "no id"},
      {{{"id", half}, {"ce_source", longer}}, "longer than 2000 bytes"},
      {{{"id", doubled_by_hex}}, "longer than 2000 bytes"},
      {{{"id", "1"}, {"walpost.encrypted", "v1:$"}}, "encryption.key_file"},
  };
  for (const auto& [headers, problem] : cases) {
    const absl::Status status = Convert({.value = "{}", .headers = headers}).status();
    EXPECT_TRUE(Undeliverable.Is(status)) << problem;
    EXPECT_THAT(OneLine(status), HasSubstr(problem));
  }
}

}  // namespace
}  // namespace walpost::inbox
