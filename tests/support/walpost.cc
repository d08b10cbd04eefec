#include "support/walpost.h"

#include <algorithm>
#include <filesystem>
#include <ostream>
#include <stdexcept>

namespace walpost::test {
namespace {

// Whether `args` give the flag a value, or for --set, give the same key one.
bool Overrides(const Args& args, const std::string& flag, const std::string& value) {
  const std::string key = flag == "--set" ? value.substr(0, value.find('=') + 1) : "";
  return std::ranges::adjacent_find(args, [&](const std::string& first, const std::string& second) {
           return first == flag && second.starts_with(key);
         }) != args.end();
}

}  // namespace

std::string Walpost::Binary() {
  return std::filesystem::absolute(Environment("WALPOST", WALPOST_BINARY_DIR "/walpost"));
}

std::unique_ptr<Process> Walpost::Spawn(const Args& args, const std::string& input) const {
  Args argv = {binary};
  argv.insert(argv.end(), args.begin(), args.end());
  for (size_t i = 0; i < flags.size(); ++i) {
    const bool has_value = i + 1 < flags.size() && !flags[i + 1].starts_with("--");
    if (has_value && Overrides(args, flags[i], flags[i + 1])) {
      ++i;
    } else {
      argv.push_back(flags[i]);
    }
  }
  // Neither the developer's own settings nor the harness's may reach the product.
  return std::make_unique<Process>(argv, ProcessOptions{.directory = folder_.path(),
                                                        .environment = environment,
                                                        .without_prefix = "WALPOST_",
                                                        .input = input});
}

Outcome Walpost::Call(const Args& args, const std::string& input, Duration deadline) {
  return Spawn(args, input)->Wait(deadline);
}

Outcome Walpost::Must(const Args& args, Duration deadline) {
  Outcome outcome = Call(args, "", deadline);
  if (outcome.exit_code != 0) {
    throw std::runtime_error("walpost " + args.at(0) + " exited with " +
                             std::to_string(outcome.exit_code) + "\n" + outcome.out + outcome.err);
  }
  return outcome;
}

Process& Walpost::Start(const Args& args) { return *started_.emplace_back(Spawn(args, "")); }

std::string Walpost::Logs() const {
  std::string logs;
  for (const auto& process : started_) {
    logs += "--- walpost, process " + std::to_string(process->pid()) + "\n" + process->err();
  }
  return logs;
}

std::ostream& operator<<(std::ostream& out, const Outcome& outcome) {
  return out << "exit " << outcome.exit_code << "\n" << outcome.out << outcome.err;
}

}  // namespace walpost::test
