#pragma once

#include <string>
#include <vector>

#include "support/kafka_client.h"

// What the tests that make and that load tests/stored share. Its README describes the files.
namespace walpost::test {

inline constexpr char kStoredRelay[] = "stored";
// Below the size of the stored events that could not be sent.
inline constexpr char kStoredSizeLimit[] = "2000";

// Each scene has an event topic of its own, so that its test can run beside the others.
inline std::string StoredTopic(const std::string& scene) { return "outbox.event.stored_" + scene; }

// The scene's settings, as flags.
Args StoredFlags(const std::string& scene);

// A topic of one partition as text, and back.
std::string FormatRecords(const std::vector<KafkaRecord>& records);
std::vector<KafkaRecord> ParseRecords(const std::string& text, const std::string& topic);

// `values` if $WALPOST_RELEASED names a binary, and else none, so that the
// tests that take these as parameters do not exist.
Args IfReleasedIsGiven(const Args& values);

}  // namespace walpost::test
