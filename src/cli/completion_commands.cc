#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/context.h"
#include "cli/output.h"

namespace walpost::cli {
namespace {

// In each script, `at` is the command typed so far, such as "walpost slot".
constexpr const char* kBash = R"sh(_walpost() {
  local at=walpost word choices
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case "$at $word" in @PATHS@) at="$at $word" ;; esac
  done
  case "$at ${COMP_WORDS[COMP_CWORD-1]}" in
@CASES@  esac
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "${COMP_WORDS[COMP_CWORD]}")
}
complete -o default -F _walpost walpost
)sh";

constexpr const char* kZsh = R"sh(#compdef walpost
_walpost() {
  local at=walpost word choices
  for word in "${(@)words[2,CURRENT-1]}"; do
    case "$at $word" in @PATHS@) at="$at $word" ;; esac
  done
  case "$at ${words[CURRENT-1]}" in
@CASES@  esac
  compadd -- ${=choices} || _files
}
if [[ $funcstack[1] == _walpost ]]; then _walpost "$@"; else compdef _walpost walpost; fi
)sh";

constexpr const char* kFish = R"sh(function __walpost_choices
  set -l at walpost
  set -l words (commandline -opc)
  for word in $words[2..]
    contains -- "$at $word" @PATHS@; and set at "$at $word"
  end
  switch "$at $words[-1]"
@CASES@  end
end
complete -c walpost -f -a '(__walpost_choices)'
)sh";

// What may follow, by a pattern of the command so far and the last word. The first match wins, and
// no choices means a file.
using Cases = std::vector<std::pair<std::string, std::string>>;

// "send|skip" is a list of choices, where "FILE" is not.
std::string ChoicesIn(const std::string& value) {
  return value.find('|') == std::string::npos ? "" : absl::StrReplaceAll(value, {{"|", " "}});
}

void AddCases(const Command& command, Cases& cases) {
  const std::string prefix = command.path.empty() ? "" : command.path + " ";
  std::vector<std::string> next;
  for (const Command& child : Commands()) {
    if (!child.path.starts_with(prefix) || child.path.find(' ', prefix.size()) != std::string::npos)
      continue;
    next.push_back(child.path.substr(prefix.size()));
    AddCases(child, cases);
  }
  for (const Flag& flag : command.flags) {
    const bool positional = !flag.name.starts_with('-');
    next.push_back(positional ? ChoicesIn(flag.value) : flag.name);
    if (!positional && !flag.value.empty())
      cases.emplace_back("walpost " + prefix + flag.name, ChoicesIn(flag.value));
  }
  for (const Flag& flag : CommonFlags()) next.push_back(flag.name);
  cases.emplace_back("walpost " + prefix + "*", absl::StrJoin(next, " ") + " --help");
}

std::string Script(const std::string& shell) {
  const bool fish = shell == "fish";
  Cases cases;
  for (const Flag& flag : CommonFlags()) {
    if (!flag.value.empty()) cases.emplace_back("* " + flag.name, "");
  }
  AddCases({}, cases);
  std::string lines;
  for (const auto& [pattern, choices] : cases) {
    if (fish) {
      absl::StrAppendFormat(
          &lines, "    case '%s'\n      %s\n", pattern,
          choices.empty() ? "__fish_complete_path (commandline -ct)" : "printf '%s\\n' " + choices);
    } else {
      absl::StrAppendFormat(&lines, "    %s) choices='%s' ;;\n",
                            absl::StrReplaceAll(pattern, {{" ", "\\ "}}), choices);
    }
  }
  std::vector<std::string> paths;
  for (const Command& command : Commands()) paths.push_back("'walpost " + command.path + "'");
  const char* const posix = shell == "zsh" ? kZsh : kBash;
  return absl::StrReplaceAll(
      fish ? kFish : posix,
      {{"@PATHS@", absl::StrJoin(paths, fish ? " " : "|")}, {"@CASES@", lines}});
}

absl::Status Completion(Context& context) {
  const std::string shell = context.arguments().Value("shell");
  if (shell != "bash" && shell != "zsh" && shell != "fish")
    return ConfigError("there is no completion for %s", Quoted(shell))
        .Hint("Name bash, zsh or fish.");
  PrintLines(stdout, Script(shell));
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> CompletionCommands() {
  return {{"completion",
           "Print a script that completes commands and flags in a shell",
           {"source <(walpost completion bash)", "walpost completion fish | source"},
           {{"shell", "bash|zsh|fish", "The shell"}},
           Completion,
           /*needs_config=*/false}};
}

}  // namespace walpost::cli
