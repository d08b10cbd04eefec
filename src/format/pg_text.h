#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "base/bytes.h"
#include "format/buffer.h"

// Reads values as PostgreSQL prints them under the settings that row.h names.
namespace walpost::format {

// OIDs of built-in types, which are the same on every server.
namespace oid {
inline constexpr uint32_t kBool = 16, kBytea = 17, kChar = 18, kName = 19, kInt8 = 20, kInt2 = 21,
                          kInt4 = 23, kText = 25, kOid = 26, kJson = 114, kXml = 142, kCidr = 650,
                          kFloat4 = 700, kFloat8 = 701, kMacaddr8 = 774, kMacaddr = 829,
                          kInet = 869, kBpchar = 1042, kVarchar = 1043, kDate = 1082, kTime = 1083,
                          kTimestamp = 1114, kTimestamptz = 1184, kInterval = 1186, kTimetz = 1266,
                          kNumeric = 1700, kUuid = 2950, kJsonb = 3802, kInt4Range = 3904,
                          kNumRange = 3906, kTsRange = 3908, kTstzRange = 3910, kDateRange = 3912,
                          kInt8Range = 3926;

inline bool IsInteger(uint32_t type) { return type == kInt2 || type == kInt4 || type == kInt8; }
inline bool IsJson(uint32_t type) { return type == kJson || type == kJsonb; }
inline bool IsText(uint32_t type) { return type == kText || type == kVarchar || type == kBpchar; }
inline bool IsTimestamp(uint32_t type) { return type == kTimestamp || type == kTimestamptz; }
}  // namespace oid

// Appends the bytes that \x0102ff stands for.
bool AppendByteaBytes(std::string_view text, Buffer& out);
void AppendHex(std::string_view bytes, Buffer& out);

// A date, timestamp or timestamptz, or RFC 3339. Without a zone it is taken as UTC.
std::optional<absl::Time> ParseTimestamp(std::string_view text);
// A time or timetz, as the time since midnight UTC.
std::optional<absl::Duration> ParseTimeOfDay(std::string_view text);

struct Interval {
  int64_t months = 0;
  int64_t days = 0;
  absl::Duration time;
};
std::optional<Interval> ParseInterval(std::string_view text);

// False if `visit` is, or unless the text is an array of one dimension.
bool ForEachArrayElement(std::string_view text, Buffer& scratch,
                         absl::FunctionRef<bool(Bytes element)> visit);

}  // namespace walpost::format
