#include "pgoutput/decoder.h"

#include "base/status.h"
#include "base/text.h"
#include "pgoutput/cursor.h"

namespace walpost::pgoutput {
namespace {

constexpr absl::Time kPostgresEpoch = absl::FromUnixSeconds(946'684'800);

Lsn ReadLsn(Cursor& in) { return Lsn{in.Read<uint64_t>()}; }
absl::Time ReadTime(Cursor& in) { return kPostgresEpoch + absl::Microseconds(in.Read<int64_t>()); }

bool IsOldRow(char part) { return part == 'K' || part == 'O'; }

bool ReadTuple(Cursor& in, std::vector<Cell>& cells) {
  cells.clear();
  for (int count = in.Read<uint16_t>(); count > 0; --count) {
    switch (in.Read<char>()) {
      case 'n':
        cells.push_back({Cell::Kind::kNull});
        break;
      case 'u':
        cells.push_back({Cell::Kind::kUnchanged});
        break;
      case 't':
        cells.push_back({Cell::Kind::kText, in.Bytes(in.Read<uint32_t>())});
        break;
      case 'b':
        cells.push_back({Cell::Kind::kBinary, in.Bytes(in.Read<uint32_t>())});
        break;
      default:
        return false;
    }
  }
  return true;
}

}  // namespace

absl::Status Decoder::Decode(std::string_view bytes, Frame& frame) {
  Cursor in(bytes);
  char tag = in.Read<char>();
  bool known = false;
  if (tag == 'k') {
    const Lsn wal_end = ReadLsn(in);
    frame.lsn = wal_end;
    frame.send_time = ReadTime(in);
    frame.message = Keepalive{wal_end, in.Read<uint8_t>() != 0};
    known = true;
  } else if (tag == 'w') {
    frame.lsn = ReadLsn(in);
    ReadLsn(in);  // For logical streams this repeats the first.
    frame.send_time = ReadTime(in);
    tag = in.Read<char>();
    known = ReadMessage(tag, in, frame);
  }
  if (known && !in.overrun() && in.remaining() == 0) [[likely]] {
    return absl::OkStatus();
  }
  return Failure("cannot decode a replication message of type %s", Quoted({&tag, 1}))
      .Detail("Its %d bytes are %s.", bytes.size(),
              in.overrun() ? "too few" : "not what pgoutput version 1 sends")
      .Hint("Check that the slot uses pgoutput and that nothing alters the connection's bytes.");
}

bool Decoder::ReadMessage(char tag, Cursor& in, Frame& frame) {
  frame.message = Other{tag};
  switch (tag) {
    case 'B':
      frame.message = Begin{ReadLsn(in), ReadTime(in), in.Read<uint32_t>()};
      return true;
    case 'C':
      in.Read<uint8_t>();  // Flags.
      frame.message = Commit{ReadLsn(in), ReadLsn(in)};
      ReadTime(in);
      return true;
    case 'R':
      frame.message = ReadRelation(in);
      return true;
    case 'I': {
      const auto oid = in.Read<uint32_t>();
      if (in.Read<char>() != 'N' || !ReadTuple(in, cells_)) return false;
      frame.message = Insert{oid, cells_};
      return true;
    }
    case 'M': {
      const bool transactional = (in.Read<uint8_t>() & 1) != 0;
      const Lsn end_lsn = ReadLsn(in);
      frame.message =
          LogicalMessage{transactional, in.String(), in.Bytes(in.Read<uint32_t>()), end_lsn};
      return true;
    }
    case 'U':
      return ReadUpdate(in, frame);
    case 'D':
      in.Read<uint32_t>();
      return IsOldRow(in.Read<char>()) && ReadTuple(in, old_cells_);
    case 'T':
      // A byte of options, then an OID for each table.
      in.Bytes(1 + (size_t{in.Read<uint32_t>()} * sizeof(uint32_t)));
      return true;
    case 'O':
      ReadLsn(in);
      in.String();
      return true;
    case 'Y':
      in.Read<uint32_t>();
      in.String();
      in.String();
      return true;
    case 'A':
      // Some servers announce the abort of a subtransaction that they never streamed to us.
      in.Bytes(2 * sizeof(uint32_t));
      return true;
    default:
      return false;
  }
}

bool Decoder::ReadUpdate(Cursor& in, Frame& frame) {
  const auto oid = in.Read<uint32_t>();
  old_cells_.clear();
  char part = in.Read<char>();
  if (IsOldRow(part)) {
    if (!ReadTuple(in, old_cells_)) return false;
    part = in.Read<char>();
  }
  if (part != 'N' || !ReadTuple(in, cells_)) return false;
  frame.message = Update{oid, old_cells_, cells_};
  return true;
}

Relation Decoder::ReadRelation(Cursor& in) {
  Relation relation{in.Read<uint32_t>(), in.String(), in.String()};
  in.Read<uint8_t>();  // Replica identity.
  attributes_.clear();
  for (int count = in.Read<uint16_t>(); count > 0 && !in.overrun(); --count) {
    in.Read<uint8_t>();  // Whether it is part of the key.
    attributes_.push_back({in.String(), in.Read<uint32_t>(), in.Read<int32_t>()});
  }
  relation.attributes = attributes_;
  return relation;
}

std::array<char, 34> EncodeStatusUpdate(Lsn received, Lsn flushed, absl::Time now,
                                        bool request_reply) {
  std::array<char, 34> bytes{'r'};
  size_t at = 1;
  const auto time = static_cast<uint64_t>(absl::ToInt64Microseconds(now - kPostgresEpoch));
  for (const uint64_t field : {received.value, flushed.value, flushed.value, time}) {
    for (int shift = 56; shift >= 0; shift -= 8) bytes[at++] = static_cast<char>(field >> shift);
  }
  bytes[at] = request_reply ? 1 : 0;
  return bytes;
}

}  // namespace walpost::pgoutput
