#include "pgoutput/decoder.h"

#include <gtest/gtest.h>

#include <array>

#include "absl/strings/escaping.h"

namespace walpost::pgoutput {
namespace {

// Frames as PostgreSQL 15 sent them for the table outbox (id int PRIMARY KEY, body text, m mood).
constexpr const char* kKeepalive = "6b000000000153cb5000030718b5e2e33300";
constexpr const char* kBegin =
    "77000000000153cde0000000000153cde000030718b5e2e53642000000000153dc3000030718b5e0b2a70000"
    "02d6";
constexpr const char* kType =
    "770000000000000000000000000000000000030718b5e2e5ad59000040017075626c6963006d6f6f6400";
constexpr const char* kRelation =
    "770000000000000000000000000000000000030718b5e2e62052000040037075626c6963006f7574626f7800"
    "6400030169640000000017ffffffff00626f64790000000019ffffffff006d0000004001ffffffff";
constexpr const char* kInsert =
    "77000000000153cde0000000000153cde000030718b5e2e66249000040034e00037400000001317400000004"
    "5a6fc3ab6e";
constexpr const char* kInsertOfEmpty =
    "77000000000153cec0000000000153cec000030718b5e2e6aa49000040034e00037400000001327400000000"
    "74000000026f6b";
constexpr const char* kMessage =
    "77000000000153cf88000000000153cf8800030718b5e2e6d54d01000000000153cf886f7574626f78000000"
    "00027b7d";
constexpr const char* kUpdate =
    "77000000000153cf88000000000153cf8800030718b5e2e70155000040034e00037400000001317400000001"
    "626e";
constexpr const char* kUpdateOfKey =
    "77000000000153cfd0000000000153cfd000030718b5e2e72c55000040034b00037400000001326e6e4e0003"
    "740000000133740000000074000000026f6b";
constexpr const char* kDelete =
    "77000000000153d068000000000153d06800030718b5e2ef0d44000040034b00037400000001316e6e";
constexpr const char* kTruncate =
    "77000000000153dc00000000000153dc0000030718b5e2ef6e54000000010000004003";
constexpr const char* kCommit =
    "77000000000153dda0000000000153dda000030718b5e2ef724300000000000153dc30000000000153dda000"
    "030718b5e0b2a7";
constexpr const char* kOrigin =
    "77000000000153eae8000000000153eae800030718b5e2efe84f00000000000000006f00";
constexpr const char* kUpdateBesideToast =
    "77000000000153ec10000000000153ec1000030718b5e2f01655000040034e00037400000001397574000000"
    "026f6b";
constexpr std::array kEveryKind = {kKeepalive,     kBegin,   kType,   kRelation,         kInsert,
                                   kInsertOfEmpty, kMessage, kUpdate, kUpdateOfKey,      kDelete,
                                   kTruncate,      kCommit,  kOrigin, kUpdateBesideToast};

class DecoderTest : public testing::Test {
 protected:
  template <typename Message>
  const Message& Decoded(const char* hex) {
    bytes_ = absl::HexStringToBytes(hex);
    EXPECT_EQ(decoder_.Decode(bytes_, frame_), absl::OkStatus());
    return std::get<Message>(frame_.message);
  }
  // The copy has no bytes to spare, so that a sanitizer sees any read past its end.
  bool Accepts(std::string_view bytes) {
    const std::vector<char> exact(bytes.begin(), bytes.end());
    return decoder_.Decode({exact.data(), exact.size()}, frame_).ok();
  }

 private:
  Decoder decoder_;
  Frame frame_;
  std::string bytes_;
};

TEST_F(DecoderTest, ReadsATransactionsBorders) {
  const Begin begin = Decoded<Begin>(kBegin);
  EXPECT_EQ(begin.commit_lsn, Lsn{0x153DC30});
  EXPECT_EQ(begin.xid, 726U);
  EXPECT_EQ(absl::FormatTime("%F", begin.commit_time, absl::UTCTimeZone()), "2027-01-02");
  EXPECT_EQ(Decoded<Commit>(kCommit).commit_lsn, begin.commit_lsn);
  EXPECT_EQ(Decoded<Commit>(kCommit).end_lsn, Lsn{0x153DDA0});
  EXPECT_EQ(Decoded<Keepalive>(kKeepalive).wal_end, Lsn{0x153CB50});
  EXPECT_FALSE(Decoded<Keepalive>(kKeepalive).reply_requested);
}

TEST_F(DecoderTest, ReadsARelation) {
  const auto& relation = Decoded<Relation>(kRelation);
  EXPECT_EQ(relation.oid, 16387U);
  EXPECT_EQ(relation.schema, "public");
  EXPECT_EQ(relation.name, "outbox");
  ASSERT_EQ(relation.attributes.size(), 3U);
  EXPECT_EQ(relation.attributes[1].name, "body");
  EXPECT_EQ(relation.attributes[1].type_oid, 25U);
  EXPECT_EQ(relation.attributes[1].type_modifier, -1);
}

TEST_F(DecoderTest, KeepsNullEmptyAndUnchangedApart) {
  EXPECT_EQ(Decoded<Insert>(kInsert).cells[1].bytes, "Zoë");
  EXPECT_EQ(Decoded<Insert>(kInsert).cells[2].kind, Cell::Kind::kNull);
  EXPECT_EQ(Decoded<Insert>(kInsertOfEmpty).cells[1].kind, Cell::Kind::kText);
  EXPECT_EQ(Decoded<Insert>(kInsertOfEmpty).cells[1].bytes, "");
  EXPECT_EQ(Decoded<Update>(kUpdateBesideToast).cells[1].kind, Cell::Kind::kUnchanged);
}

TEST_F(DecoderTest, ReadsWhatIsNotAnInsert) {
  EXPECT_EQ(Decoded<Update>(kUpdateOfKey).old_cells[0].bytes, "2");
  EXPECT_EQ(Decoded<Update>(kUpdateOfKey).cells[0].bytes, "3");
  EXPECT_TRUE(Decoded<Update>(kUpdate).old_cells.empty());
  const auto& message = Decoded<LogicalMessage>(kMessage);
  EXPECT_TRUE(message.transactional);
  EXPECT_EQ(message.prefix, "outbox");
  EXPECT_EQ(message.content, "{}");
  std::string tags;
  for (const char* hex : {kType, kDelete, kTruncate, kOrigin}) tags += Decoded<Other>(hex).tag;
  EXPECT_EQ(tags, "YDTO");
}

TEST_F(DecoderTest, RefusesEveryTruncationAndAnyExtraByte) {
  for (const char* hex : kEveryKind) {
    const std::string bytes = absl::HexStringToBytes(hex);
    EXPECT_TRUE(Accepts(bytes)) << hex;
    EXPECT_FALSE(Accepts(bytes + '\0')) << hex;
    for (size_t size = 0; size < bytes.size(); ++size) {
      EXPECT_FALSE(Accepts(bytes.substr(0, size))) << size << " bytes of " << hex;
    }
  }
}

TEST_F(DecoderTest, RefusesDamagedLengthsAndUnknownTags) {
  const std::string insert = absl::HexStringToBytes(kInsert);
  // The tags of the frame, message, tuple and first cell; the count of cells; that cell's length.
  for (const size_t at : {0, 25, 30, 33, 31, 32, 34, 35, 36, 37}) {
    std::string damaged = insert;
    damaged[at] = '\xff';
    EXPECT_FALSE(Accepts(damaged)) << at;
  }
}

TEST_F(DecoderTest, PassesOverAStrayStreamAbort) {
  EXPECT_TRUE(Accepts("w" + std::string(24, '\0') + "A" + std::string(8, '\1')));
}

TEST(StatusUpdateTest, EchoesPositionsUnchanged) {
  const auto bytes =
      EncodeStatusUpdate(Lsn{0x102}, Lsn{0x101}, absl::FromUnixSeconds(946'684'801), true);
  EXPECT_EQ(absl::BytesToHexString({bytes.data(), bytes.size()}),
            "72000000000000010200000000000001010000000000000101"
            "00000000000f424001");
}

}  // namespace
}  // namespace walpost::pgoutput
