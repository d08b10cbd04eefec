#include "receipts/event_set.h"

#include <gtest/gtest.h>

#include "absl/strings/escaping.h"
#include "relay/receipt_batches.h"

namespace walpost::receipts {
namespace {

constexpr char kMonday[] = "2026-03-16 09:00:00+00";
constexpr char kTuesday[] = "2026-03-17 09:00:00+00";

outbox::Receipt Row(std::string_view id, std::string_view payload = "{}",
                    const char* created = kMonday, std::string_view table = "public.outbox") {
  return outbox::Receipt::Of(outbox::StableHash(table), id, "key", payload, created);
}

ReceiptBatch Batch(const outbox::Receipt& receipt, ReceiptBatch::Kind kind = ReceiptBatch::SENT) {
  relay::ReceiptBatches batches;
  batches.Add(kind, receipt);
  return batches.Take().at(0);
}

Event After(const outbox::Receipt& row, const std::vector<ReceiptBatch>& batches) {
  EventSet events;
  events.Add(row);
  EXPECT_TRUE(events.Wanted().has_value());
  for (const ReceiptBatch& batch : batches) events.Apply(batch);
  return events.all()[0];
}

TEST(Receipts, Version1NeverChanges) {
  ReceiptBatch batch = Batch(Row("42"));
  EXPECT_EQ(absl::BytesToHexString(batch.SerializeAsString()),
            "08011900c49271204d06002100c49271204d06002a0e6974fe744d1be22c4d5550524cff");
  EXPECT_TRUE(relay::CheckFormat(batch).ok());
  batch.set_format_version(2);
  EXPECT_FALSE(relay::CheckFormat(batch).ok());
}

TEST(Receipts, ProveOnlyTheirOwnEvent) {
  const std::vector sent = {Batch(Row("42"))};
  EXPECT_TRUE(After(Row("42"), sent).delivered());
  EXPECT_TRUE(After(Row("42", "edited"), sent).delivered());
  EXPECT_FALSE(After(Row("43"), sent).delivered());
  EXPECT_FALSE(After(Row("42", "{}", kMonday, "public.other"), sent).delivered());
  const Event reused = After(Row("42", "{}", kTuesday), sent);
  EXPECT_FALSE(reused.delivered());
  EXPECT_TRUE(reused.reused);
}

TEST(Receipts, ADeliveryOutweighsAnyOtherKind) {
  const ReceiptBatch passed = Batch(Row("42"), ReceiptBatch::PASSED_OVER);
  EXPECT_TRUE(After(Row("42"), {passed}).lacking());
  EXPECT_TRUE(After(Row("42"), {passed, Batch(Row("42"))}).delivered());
  EXPECT_TRUE(After(Row("42"), {Batch(Row("42")), passed}).delivered());
}

TEST(Receipts, TheirAbsenceProvesALossOnlySinceTheyBegan) {
  Event event = After(Row("42"), {});
  const absl::Time created = absl::FromUnixMicros(event.created_us);
  EXPECT_EQ(Conclude(event, created), Fate::kMissing);
  EXPECT_EQ(Conclude(event, created + absl::Seconds(1)), Fate::kUnproven);
  event.zoneless = true;
  EXPECT_EQ(Conclude(event, created - absl::Hours(1)), Fate::kUnproven);
  event.absent = true;
  EXPECT_EQ(Conclude(event, absl::InfiniteFuture()), Fate::kMissing);
}

}  // namespace
}  // namespace walpost::receipts
