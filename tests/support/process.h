#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/scratch.h"
#include "support/wait.h"

// Everything in tests/support throws std::runtime_error when it cannot do its job, which fails
// the running test with that message.
namespace walpost::test {

using Args = std::vector<std::string>;
// Names and values. Where a name repeats, the last value counts.
using Settings = std::vector<std::pair<std::string, std::string>>;

struct Outcome {
  int exit_code = 0;  // 128 + the signal's number, if one ended the process.
  std::string out;
  std::string err;
};

struct ProcessOptions {
  std::string directory;       // Ours, if empty.
  Settings environment;        // Added to ours.
  std::string without_prefix;  // Variables of ours that start with this are left out.
  std::string input;
  int kill_signal = 9;  // Ends the process at once.
};

// A child process with captured output. It never outlives this object or this program.
class Process {
 public:
  explicit Process(const Args& argv, const ProcessOptions& options = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  int pid() const { return pid_; }
  bool Running();

  void Signal(int signal);
  void Freeze();
  void Thaw();

  // These wait for the end, and throw if it does not come.
  Outcome Wait(Duration deadline = kPatience);
  Outcome Terminate(Duration deadline = kPatience);  // SIGTERM
  void Kill();

  // What it has written so far.
  std::string out() const { return files_.Read("out"); }
  std::string err() const { return files_.Read("err"); }

  double CpuSeconds();
  // Ask while it runs: the kernel's final figure also counts this program's memory at the spawn.
  int64_t PeakRssBytes();

 private:
  ScratchDir files_{"process"};
  std::string command_;
  int kill_signal_;
  int pid_ = 0;
  std::optional<int> exit_code_;
  double cpu_seconds_ = 0;
  int64_t peak_rss_bytes_ = 0;
};

Outcome RunCommand(const Args& argv, const ProcessOptions& options = {},
                   Duration deadline = kPatience);

// Standard output, less its last newline. Throws unless the command exits 0.
std::string OutputOf(const Args& argv, Duration deadline = kPatience);

// The command that runs a function of scripts/lib/servers.sh, with `settings` as NAME=VALUE.
Args ServerCommand(Args call, const Settings& settings = {});

// Long enough for a server's first start, which downloads it.
inline constexpr Duration kFetchPatience = 600s;

// For any running process, such as a walsender. User and system time, without its children's.
double CpuSecondsOf(int pid);

// The variable's value, or `fallback` if it is unset or empty.
std::string Environment(const char* name, const std::string& fallback = "");

}  // namespace walpost::test
