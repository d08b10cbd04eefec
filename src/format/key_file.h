#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace walpost::format {

struct SecretKey {
  std::string id;
  std::array<unsigned char, 32> bytes{};
};

// Never empty. The first key encrypts, and all decrypt.
using KeySet = std::vector<SecretKey>;

// Reads a JWK set, or a single JWK. The error is a ConfigError, and shows no secret.
absl::StatusOr<KeySet> ParseKeySet(std::string_view json);

// The keys that a file holds now. This is the folder's only I/O. Safe to share between threads.
class KeyFile {
 public:
  static absl::StatusOr<std::shared_ptr<KeyFile>> Open(const std::string& path);

  // At most a second old. While the file is unusable, that is logged and its last keys stay.
  std::shared_ptr<const KeySet> Current();
  // As Current, but reads the file now.
  std::shared_ptr<const KeySet> Fresh();

 private:
  absl::Status Read();
  void Refresh();

  std::string path_;
  std::mutex mutex_;
  std::string text_;
  std::shared_ptr<const KeySet> keys_;
  std::chrono::steady_clock::time_point read_at_;
  absl::Status last_status_;
};

}  // namespace walpost::format
