#include "support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <stdexcept>
#include <system_error>

#include "support/janitor.h"

namespace walpost::test {
namespace {

std::vector<char*> Pointers(Args& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

Args ChildEnvironment(const ProcessOptions& options) {
  Args variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    if (options.without_prefix.empty() || !text.starts_with(options.without_prefix)) {
      variables.emplace_back(text);
    }
  }
  for (const auto& [name, value] : options.environment) {
    const std::string prefix = name + "=";
    std::erase_if(variables, [&](const std::string& old) { return old.starts_with(prefix); });
    variables.push_back(prefix + value);
  }
  return variables;
}

double Seconds(const timeval& time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

}  // namespace

Process::Process(const Args& argv, const ProcessOptions& options)
    : kill_signal_(options.kill_signal) {
  for (const std::string& word : argv) command_ += (command_.empty() ? "" : " ") + word;

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  const auto redirect = [&](int descriptor, const std::string& path, int mode) {
    posix_spawn_file_actions_addopen(&files, descriptor, path.c_str(), mode, 0);
  };
  redirect(STDIN_FILENO, files_.Write("in", options.input), O_RDONLY);
  redirect(STDOUT_FILENO, files_.Write("out", ""), O_WRONLY | O_APPEND);
  redirect(STDERR_FILENO, files_.Write("err", ""), O_WRONLY | O_APPEND);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  if (!options.directory.empty()) {
    posix_spawn_file_actions_addchdir_np(&files, options.directory.c_str());
  }

  // A shell starts background jobs with SIGINT and SIGQUIT ignored; children must not inherit that.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

  Args words = argv;
  Args variables = ChildEnvironment(options);
  const int error = posix_spawnp(&pid_, words.at(0).c_str(), &files, &attributes,
                                 Pointers(words).data(), Pointers(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), "could not run " + command_);
  }
  Janitor::Get().Watch(pid_, kill_signal_);
}

Process::~Process() { Kill(); }

bool Process::Running() {
  if (exit_code_) return false;
  int status = 0;
  rusage usage{};
  if (wait4(pid_, &status, WNOHANG, &usage) != pid_) return true;
  Janitor::Get().Forget(pid_);
  exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  cpu_seconds_ = Seconds(usage.ru_utime) + Seconds(usage.ru_stime);
  if (peak_rss_bytes_ == 0) peak_rss_bytes_ = usage.ru_maxrss * 1024;
  return false;
}

void Process::Signal(int signal) {
  if (Running()) kill(pid_, signal);
}

void Process::Freeze() {
  Signal(SIGSTOP);
  siginfo_t stopped;
  if (!exit_code_) waitid(P_PID, pid_, &stopped, WSTOPPED | WEXITED | WNOWAIT);
}

void Process::Thaw() { Signal(SIGCONT); }

Outcome Process::Wait(Duration deadline) {
  if (!WaitFor([this] { return !Running(); }, deadline)) {
    throw std::runtime_error("still running: " + command_ + "\n" + out() + err());
  }
  return {exit_code_.value_or(0), out(), err()};
}

Outcome Process::Terminate(Duration deadline) {
  Signal(SIGTERM);
  return Wait(deadline);
}

void Process::Kill() {
  for (const int signal : {kill_signal_, SIGKILL}) {
    if (!Running()) return;
    kill(-pid_, signal);
    kill(-pid_, SIGCONT);
    if (WaitFor([this] { return !Running(); })) return;
  }
}

double Process::CpuSeconds() { return Running() ? CpuSecondsOf(pid_) : cpu_seconds_; }

int64_t Process::PeakRssBytes() {
  if (Running()) {
    const std::string status = ReadFile("/proc/" + std::to_string(pid_) + "/status");
    constexpr std::string_view kField = "VmHWM:";
    if (const size_t at = status.find(kField); at != std::string::npos) {
      peak_rss_bytes_ = std::stoll(status.substr(at + kField.size())) * 1024;
    }
  }
  return peak_rss_bytes_;
}

Outcome RunCommand(const Args& argv, const ProcessOptions& options, Duration deadline) {
  return Process(argv, options).Wait(deadline);
}

std::string OutputOf(const Args& argv, Duration deadline) {
  Outcome outcome = RunCommand(argv, {}, deadline);
  if (outcome.exit_code != 0) {
    throw std::runtime_error(argv[0] + " exited with " + std::to_string(outcome.exit_code) + "\n" +
                             outcome.out + outcome.err);
  }
  if (outcome.out.ends_with('\n')) outcome.out.pop_back();
  return outcome.out;
}

Args ServerCommand(Args call, const Settings& settings) {
  call.insert(call.begin(), SourcePath("scripts/lib/server"));
  for (const auto& [name, value] : settings) call.emplace_back(name).append("=").append(value);
  return call;
}

double CpuSecondsOf(int pid) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) {
    throw std::runtime_error("could not read the CPU time of process " + std::to_string(pid));
  }
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

std::string Environment(const char* name, const std::string& fallback) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

}  // namespace walpost::test
