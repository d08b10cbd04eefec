#include "cli/parser.h"

#include <CLI/CLI.hpp>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/help.h"
#include "config/url_passwords.h"

namespace walpost::cli {
namespace {

using Options = std::vector<std::pair<std::string, const CLI::Option*>>;

void Declare(CLI::App& app, const std::vector<Flag>& flags, Options& options) {
  for (const Flag& flag : flags) {
    CLI::Option* option = flag.value.empty() ? app.add_flag(flag.name) : app.add_option(flag.name);
    if (flag.value.empty()) {
      option->disable_flag_override();
    } else {
      // One value each time, or a repeatable flag would swallow the command that follows it.
      option->expected(1)
          ->allow_extra_args(flag.repeatable && !flag.name.starts_with("-"))
          ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    }
    options.emplace_back(flag.name, option);
  }
}

absl::Status WrongUsage(const std::string& what, const Command* command) {
  return ConfigError("%s", config::MaskPasswords(what))
      .Hint("See walpost %s--help.", command == nullptr ? "" : command->path + " ");
}

}  // namespace

absl::StatusOr<Invocation> ParseCommandLine(std::span<char*> argv) {
  CLI::App root;
  root.set_help_flag();
  root.allow_extras()->require_subcommand(0, 1);
  Options options;
  Declare(root, CommonFlags(), options);
  const CLI::Option* help = root.add_flag("-h,--help");
  const CLI::Option* version = root.add_flag("--version");
  std::map<std::string, CLI::App*> apps = {{"", &root}};
  for (const Command& command : Commands()) {
    const size_t space = command.path.rfind(' ');
    CLI::App* parent = apps.at(space == std::string::npos ? "" : command.path.substr(0, space));
    CLI::App* app = apps[command.path] = parent->add_subcommand(command.path.substr(space + 1));
    Declare(*app->fallthrough(), command.flags, options);
  }

  // "walpost help init" is "walpost init --help".
  std::vector<std::string> words(argv.begin() + 1, argv.end());
  const bool asked = !words.empty() && words.front() == "help";
  std::vector<std::string> reversed(words.rbegin(), words.rend() - (asked ? 1 : 0));
  std::string complaint;
  try {
    root.parse(reversed);
  } catch (const CLI::ParseError& error) {
    complaint = error.what();
  }
  Invocation invocation;
  for (const Command& command : Commands()) {
    if (apps.at(command.path)->parsed()) invocation.command = &command;
  }
  const Command* const command = invocation.command;
  if (version->count() > 0) return Invocation{.text = VersionText()};
  if (asked || help->count() > 0) return Invocation{.text = HelpText(command)};
  if (!complaint.empty()) return WrongUsage(complaint, command);
  std::vector<std::string> extra = root.remaining(true);
  std::erase(extra, "--");
  if (!extra.empty()) {
    // What follows an unknown flag's name may be a secret.
    const std::string word = extra.front().substr(0, extra.front().find('='));
    const bool wants_command = command == nullptr || command->run == nullptr;
    return WrongUsage(absl::StrFormat("%s %s",
                                      word.starts_with('-') ? "unknown flag"
                                      : wants_command       ? "unknown command"
                                                            : "unexpected argument",
                                      Quoted(config::MaskPasswords(word))),
                      command);
  }
  if (command == nullptr || command->run == nullptr)
    return WrongUsage("no command was given", command);
  for (const auto& [name, option] : options) {
    if (option->count() > 0) invocation.arguments.Set(name, option->results());
  }
  for (const Flag& flag : command->flags) {
    if (flag.name.starts_with('-')) continue;
    const size_t given = invocation.arguments.Values(flag.name).size();
    if ((given == 0 && !flag.optional) || (given > 1 && !flag.repeatable))
      return WrongUsage(absl::StrFormat("%s takes one %s", command->path, flag.value), command);
  }
  return invocation;
}

}  // namespace walpost::cli
