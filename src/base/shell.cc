#include "base/shell.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/wakeup.h"

namespace walpost {
namespace {

constexpr int kTimeoutSeconds = 30;
constexpr size_t kLongestOutput = 64 << 10;

// Starts the command in a process group of its own, with its standard output on `output`.
pid_t Spawn(const std::string& command, int output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  // Its complaints may quote the secret.
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  const std::array<const char*, 4> arguments = {"sh", "-c", command.c_str(), nullptr};
  pid_t pid = -1;
  const int error = posix_spawn(&pid, "/bin/sh", &actions, &attributes,
                                const_cast<char* const*>(arguments.data()), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? pid : -1;
}

// False if the output does not end in time, or within the limit.
bool ReadToEnd(int input, std::string& output) {
  const absl::Time deadline = MonotonicNow() + absl::Seconds(kTimeoutSeconds);
  while (MonotonicNow() < deadline && output.size() <= kLongestOutput) {
    pollfd descriptor{input, POLLIN};
    PollUntil({&descriptor, 1}, deadline);
    if (descriptor.revents == 0) continue;
    std::array<char, 4096> chunk{};
    const ssize_t count = read(input, chunk.data(), chunk.size());
    if (count <= 0) return count == 0;
    output.append(chunk.data(), count);
  }
  return false;
}

}  // namespace

absl::StatusOr<std::string> RunSecretCommand(std::string_view key, const std::string& command) {
  const auto failed = [&](const std::string& how) {
    return Outage("%s %s", key, how).Hint("Run the command by hand to see why.");
  };
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return failed("could not be started");
  const absl::Cleanup close_input = [&] { close(ends[0]); };
  const pid_t pid = Spawn(command, ends[1]);
  close(ends[1]);
  if (pid < 0) return failed("could not be started");

  std::string output;
  const bool ended = ReadToEnd(ends[0], output);
  if (!ended) kill(-pid, SIGKILL);
  int status = 0;
  waitpid(pid, &status, 0);
  if (!ended) {
    return failed(absl::StrFormat("took over %d s or printed over 64 KiB", kTimeoutSeconds));
  }
  // The shell's own codes for a command that it cannot find or run. Any other failure may pass.
  if (WEXITSTATUS(status) == 126 || WEXITSTATUS(status) == 127)
    return AccessError("%s could not be run", key)
        .Hint("Check its path, and that it is executable.");
  if (status != 0) return failed(absl::StrFormat("ended with status %d", WEXITSTATUS(status)));
  output.erase(output.find_last_not_of("\r\n") + 1);
  if (output.empty()) return failed("printed nothing");
  return output;
}

}  // namespace walpost
