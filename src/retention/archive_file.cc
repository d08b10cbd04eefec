#include "retention/archive_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <tuple>

#include "base/status.h"
#include "base/text.h"

namespace walpost::retention {
namespace {

// A new file's name is durable only once its folder is.
bool SyncFolderOf(const std::string& path) {
  const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const bool synced = fsync(descriptor) == 0;
  close(descriptor);
  return synced;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ArchiveFile>> ArchiveFile::Open(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (descriptor < 0) {
    return ConfigError("cannot open archive file %s: %s", Quoted(path),
                       std::generic_category().message(errno))
        .Hint("Name a file in a folder that exists and that walpost may write to.");
  }
  std::unique_ptr<ArchiveFile> file(new ArchiveFile(path, descriptor));
  if (flock(descriptor, LOCK_EX | LOCK_NB) != 0)
    return InUse("another process is writing to archive file %s", Quoted(path));
  if (lseek(descriptor, 0, SEEK_END) == 0 && !SyncFolderOf(path) && errno != EINVAL)
    return file->Failed("create");
  RETURN_IF_ERROR(file->EndLastLine());
  return file;
}

ArchiveFile::~ArchiveFile() { close(descriptor_); }

absl::Status ArchiveFile::Failed(const char* verb) const {
  return Failure("could not %s archive file %s: %s", verb, Quoted(path_),
                 std::generic_category().message(errno))
      .Detail("No row was deleted without its copy.")
      .Hint("Make room or name another file, then run this again.");
}

// A run that was killed while it wrote left part of a line, whose row is still in the table.
absl::Status ArchiveFile::EndLastLine() {
  constexpr off_t kBlock = 65536;
  const off_t size = lseek(descriptor_, 0, SEEK_END);
  std::string block;
  const auto read_at = [&](off_t offset, off_t length) {
    block.resize(length);
    return pread(descriptor_, block.data(), length, offset) == length;
  };
  off_t start = size;
  for (size_t newline = std::string::npos; start > 0 && newline == std::string::npos;) {
    const off_t length = std::min(start, kBlock);
    if (!read_at(start - length, length)) return Failed("read");
    newline = block.rfind('\n');
    start -= length - static_cast<off_t>(newline + 1);
  }
  if (start >= size) return absl::OkStatus();
  if (!read_at(start, std::min<off_t>(size - start, kArchiveLineStart.size())))
    return Failed("read");
  if (!kArchiveLineStart.starts_with(block)) return Append("\n");
  return ftruncate(descriptor_, start) == 0 ? absl::OkStatus() : Failed("mend");
}

absl::Status ArchiveFile::Append(std::string_view lines) {
  const off_t size = lseek(descriptor_, 0, SEEK_END);
  while (!lines.empty()) {
    const ssize_t written = write(descriptor_, lines.data(), lines.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) break;
    lines.remove_prefix(written);
  }
  if (lines.empty() && fdatasync(descriptor_) == 0) return absl::OkStatus();
  absl::Status failure = Failed("write to");
  std::ignore = ftruncate(descriptor_, size);
  return failure;
}

}  // namespace walpost::retention
