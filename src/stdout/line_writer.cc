#include "stdout/line_writer.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>
#include <map>
#include <mutex>
#include <system_error>
#include <utility>

#include "base/status.h"

namespace walpost::standard_output {
namespace {

// What all publishers of this process know of one descriptor.
struct Outlet {
  bool is_file = false;
  std::string torn_line;  // The part that is still to write.
};

absl::Status WriteError(int code) {
  const std::string cause = std::generic_category().message(code);
  if (code != EPIPE && code != EBADF && code != EIO)
    return Outage("could not write to standard output: %s", cause);
  return ConfigError("cannot write to standard output: %s", cause)
      .Detail("Events that were not written come again with the next run.");
}

// A process that was killed may have left half a line at the end of a file.
bool EndsInsideLine(int fd) {
  std::ifstream file(absl::StrFormat("/proc/self/fd/%d", fd), std::ios::binary);
  char last = 0;
  return file.seekg(-1, std::ios::end).get(last) && last != '\n';
}

Outlet Examine(int fd) {
  struct stat facts{};
  const bool is_file = fstat(fd, &facts) == 0 && S_ISREG(facts.st_mode);
  return {is_file, is_file && EndsInsideLine(fd) ? "\n" : ""};
}

// How much a pipe or terminal will take without blocking once it is writable, up to the end of a
// line if that can be done: after a stop, the next run's first line would be joined to a torn one.
absl::StatusOr<size_t> MakeRoom(int fd, std::string_view text, const StopFlag& stop) {
  size_t room = PIPE_BUF;
  if (const size_t line = text.find('\n') + 1; line > room) {
    int capacity = fcntl(fd, F_GETPIPE_SZ);
    if (capacity > 0 && std::cmp_less(capacity, line))
      capacity = fcntl(fd, F_SETPIPE_SZ, static_cast<int>(std::min<size_t>(line, INT_MAX)));
    if (capacity > 0) room = capacity;
    pollfd reader_gone{fd, 0};
    for (int unread = 0; capacity > 0 && ioctl(fd, FIONREAD, &unread) == 0 && unread > 0 &&
                         poll(&reader_gone, 1, 0) == 0;) {
      if (!stop.Sleep(absl::Milliseconds(1))) return Outage("interrupted");
    }
  }
  const size_t end = text.substr(0, room).rfind('\n');
  return end == std::string_view::npos ? room : end + 1;
}

// Gives how many bytes went out, which may be none.
absl::StatusOr<size_t> WriteSome(int fd, bool is_file, std::string_view text,
                                 const StopFlag& stop) {
  // The descriptor may be shared with others, so it is not made non-blocking.
  if (!is_file) {
    ASSIGN_OR_RETURN(const size_t room, MakeRoom(fd, text, stop));
    text = text.substr(0, room);
  }
  std::array descriptors = {pollfd{fd, POLLOUT}, pollfd{stop.fd(), POLLIN}};
  PollUntil(descriptors, absl::InfiniteFuture());
  if (stop.raised()) return Outage("interrupted");
  if (descriptors[0].revents == 0) return 0;
  const ssize_t count = write(fd, text.data(), text.size());
  if (count >= 0) return static_cast<size_t>(count);
  if (errno == EINTR || errno == EAGAIN) return 0;
  return WriteError(errno);
}

}  // namespace

absl::Status WriteLines(int fd, std::string_view lines, const StopFlag& stop,
                        absl::FunctionRef<void(size_t)> written) {
  static std::mutex turn;
  static std::map<int, Outlet> outlets;
  std::unique_lock lock(turn, std::defer_lock);
  while (!lock.try_lock()) {
    if (!stop.Sleep(absl::Milliseconds(1))) return Outage("interrupted");
  }
  if (!outlets.contains(fd)) outlets[fd] = Examine(fd);
  Outlet& outlet = outlets[fd];
  while (!outlet.torn_line.empty()) {
    ASSIGN_OR_RETURN(const size_t count, WriteSome(fd, outlet.is_file, outlet.torn_line, stop));
    outlet.torn_line.erase(0, count);
  }
  for (bool inside_line = false; !lines.empty();) {
    const absl::StatusOr<size_t> count = WriteSome(fd, outlet.is_file, lines, stop);
    if (!count.ok()) {
      if (inside_line) outlet.torn_line = lines.substr(0, lines.find('\n') + 1);
      return count.status();
    }
    if (*count == 0) continue;
    const std::string_view out = lines.substr(0, *count);
    lines.remove_prefix(*count);
    inside_line = out.back() != '\n';
    if (outlet.is_file && fdatasync(fd) != 0) return WriteError(errno);
    written(std::ranges::count(out, '\n'));
  }
  return absl::OkStatus();
}

}  // namespace walpost::standard_output
