#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace walpost::retention {

// Every line of an archive starts so. The number is the format's version.
inline constexpr std::string_view kArchiveLineStart = R"({"walpost_archive":1,)";

// A JSON Lines file that only ever gains whole lines. One process has it at a time.
class ArchiveFile {
 public:
  // Creates it if need be, for its owner's eyes alone.
  static absl::StatusOr<std::unique_ptr<ArchiveFile>> Open(const std::string& path);
  ~ArchiveFile();
  ArchiveFile(const ArchiveFile&) = delete;
  ArchiveFile& operator=(const ArchiveFile&) = delete;

  // Returns once the lines would survive a power cut.
  absl::Status Append(std::string_view lines);

 private:
  ArchiveFile(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}
  absl::Status EndLastLine();
  absl::Status Failed(const char* verb) const;

  const std::string path_;
  const int descriptor_;
};

}  // namespace walpost::retention
