#include "command/selection.h"

#include <gtest/gtest.h>

#include "base/status.h"
#include "command/delivered.h"

namespace walpost {
namespace {

TEST(SelectionTest, ATimeLiteralIsInUtcAndInPostgresRange) {
  EXPECT_EQ(TimeLiteral(absl::FromUnixMicros(86'400'000'001)),
            "'1970-01-02 00:00:00.000001+00'::timestamptz");
  EXPECT_EQ(TimeLiteral(absl::InfinitePast()), "'0001-01-01 00:00:00.000000+00'::timestamptz");
}

TEST(SelectionTest, ARowAsJsonCanLeaveOutItsPayload) {
  Selection selection;
  selection.shape.columns = {{.name = "id"}, {.name = "payload"}, {.name = "a\"b"}};
  EXPECT_EQ(selection.RowAsJson("payload"),
            R"((SELECT row_to_json(r.*) FROM (SELECT "id", "a""b") r))");
  EXPECT_EQ(selection.RowAsJson(),
            R"((SELECT row_to_json(r.*) FROM (SELECT "id", "payload", "a""b") r))");
}

TEST(SelectionTest, AnAmbiguousIdGetsAHintThatCanBePasted) {
  EXPECT_EQ(HintOf(AmbiguousId("7", {"s.a", "s.b c"})),
            "Name its table too, as in s.a/7 or $'s.b c/7'.");
}

TEST(DeliveredTest, TheSlotCountsOnlyWhereACheckpointVouchesForIt) {
  StreamFacts stream;
  stream.server.slot = {.confirmed = Lsn{100}};
  EXPECT_EQ(DeliveredUpTo(stream).value(), Lsn{});
  stream.control.checkpoint.emplace().set_position(150);
  EXPECT_EQ(DeliveredUpTo(stream).value(), Lsn{100});
  stream.server.setup = ConfigError("the publication filters rows");
  EXPECT_TRUE(ConfigError.Is(DeliveredUpTo(stream).status()));
  stream.server.slot->confirmed = Lsn{151};
  EXPECT_TRUE(ContinuityError.Is(DeliveredUpTo(stream).status()));
}

}  // namespace
}  // namespace walpost
