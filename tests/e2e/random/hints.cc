#include "e2e/random/hints.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace walpost::test::explore {
namespace {

// How many words follow each command before its flags.
const std::map<std::string, int> kOperands = {
    {"decide", 2}, {"doctor", 0},  {"drain", 0},  {"init", 0},   {"prune", 0},
    {"run", 0},    {"recover", 0}, {"replay", 0}, {"resume", 0}, {"quarantine", 1},
    {"skip", 1},   {"slot", 1},    {"status", 0}, {"trace", 1},  {"verify", 0}};
const std::set<std::string> kTakeValues = {"--existing",   "--id",     "--key",
                                           "--older-than", "--reason", "--set",
                                           "--since",      "--table",  "--to-topic"};

// Takes quotes and punctuation off a word. True if it ended a clause.
bool Strip(std::string& word) {
  const size_t length = word.find_last_not_of(".,;:)") + 1;
  const bool last = length < word.size();
  word.resize(length);
  std::erase_if(word, [](char c) { return c == '\'' || c == '`'; });
  return last;
}

// The command whose name is words[at], or nothing if this is prose, as in "walpost carries on".
Args ReadCommand(const Args& words, size_t at) {
  Args command;
  int operands = 1;
  for (bool last = false; !last && at < words.size(); ++at) {
    std::string word = words[at];
    last = Strip(word);
    if (command.empty()) {
      if (!kOperands.contains(word)) break;
      operands = kOperands.at(word);
    } else if (word.starts_with("--")) {
      operands = kTakeValues.contains(word) ? 1 : 0;
    } else if (operands-- == 0) {
      break;
    } else if (command == Args{"quarantine"} && word != "list") {
      operands = 1;
    }
    command.push_back(word);
  }
  return command;
}

// SQL starts with a word in capitals, and runs to the end of the sentence or until prose resumes.
std::string ReadStatement(const Args& words, size_t at) {
  if (words[at].size() < 4 || !std::ranges::all_of(words[at], absl::ascii_isupper)) return "";
  std::string sql;
  for (; at < words.size() && !sql.ends_with('.'); ++at) {
    if (words[at] == "and" || words[at] == "or" || words[at] == "then") break;
    sql += (sql.empty() ? "" : " ") + words[at];
  }
  return sql.substr(0, sql.find_last_not_of(".,;") + 1);
}

}  // namespace

Advice ReadAdvice(const std::string& output) {
  Advice advice;
  for (const std::string& line : Args(absl::StrSplit(output, '\n'))) {
    const size_t start = line.find("hint: ");
    if (start == std::string::npos) continue;
    advice.text += line.substr(start) + "\n";
    const Args words = absl::StrSplit(line.substr(start), ' ', absl::SkipEmpty());
    for (size_t i = 0; i + 1 < words.size(); ++i) {
      if (words[i] == "walpost" || words[i] == "`walpost") {
        Args command = ReadCommand(words, i + 1);
        if (!command.empty()) advice.commands.push_back(std::move(command));
      } else if (words[i] == "Run" || words[i] == "run") {
        std::string sql = ReadStatement(words, i + 1);
        if (!sql.empty()) advice.statements.push_back(std::move(sql));
      }
    }
  }
  return advice;
}

}  // namespace walpost::test::explore
