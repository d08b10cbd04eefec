#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <pty.h>
#include <unistd.h>

#include <cstdlib>
#include <iomanip>
#include <sstream>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "cli/context.h"
#include "cli/help.h"
#include "cli/output.h"
#include "cli/parser.h"
#include "cli/screen.h"
#include "cli/table.h"
#include "support/process.h"

namespace walpost::cli {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using Texts = std::vector<std::pair<std::string, std::string>>;

// Splits the line at blanks outside single quotes.
absl::StatusOr<Invocation> Parse(const std::string& line) {
  std::vector<std::string> words = {"walpost"};
  std::istringstream in(line);
  for (std::string word; in >> std::quoted(word, '\'');) words.push_back(word);
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  return ParseCommandLine(argv);
}

// The command and its arguments, or else the error.
std::string Read(const std::string& line) {
  const absl::StatusOr<Invocation> parsed = Parse(line);
  if (!parsed.ok()) return MessageOf(parsed.status());
  if (parsed->command == nullptr) return parsed->text;
  std::string text = parsed->command->path;
  for (const auto* flags : {&parsed->command->flags, &CommonFlags()}) {
    for (const Flag& flag : *flags) {
      if (!parsed->arguments.Has(flag.name)) continue;
      text += " " + flag.name;
      if (!flag.value.empty())
        text += "=" + absl::StrJoin(parsed->arguments.Values(flag.name), "|");
    }
  }
  return text;
}

TEST(ParserTest, TakesCommonFlagsAnywhereAndOneValueEach) {
  for (const auto& [line, read] : Texts{
           {"--json slot --slot s drop --force", "slot drop --force --slot=s --json"},
           {"--table a --table=b run --table c", "run --table=a|b|c"},
           {"--slot run status", "status --slot=run"},
           {"run --set a=b=c --set 'd=e, f'", "run --set=a=b=c|d=e, f"},
           {"trace run", "trace id=run"},
           {"trace -5", "trace id=-5"},
           {"trace -- --odd", "trace id=--odd"},
           {"status --", "status"},
       }) {
    EXPECT_EQ(Read(line), read) << line;
  }
}

TEST(ParserTest, WrongUsageExits2AndPointsToTheNearestHelp) {
  const std::vector<std::tuple<std::string, std::string, std::string>> cases = {
      {"", "no command was given", ""},
      {"slot", "no command was given", "slot "},
      {"runn", "unknown command \"runn\"", ""},
      {"slot dorp", "unknown command \"dorp\"", "slot "},
      {"status --force", "unknown flag \"--force\"", "status "},
      {"status now", "unexpected argument \"now\"", "status "},
      {"status run", "unexpected argument \"run\"", "status "},
      {"trace", "trace takes one ID", "trace "},
      {"run --slot", "--slot", "run "},
      {"slot drop --force=false", "force", "slot drop "},
  };
  for (const auto& [line, problem, topic] : cases) {
    const absl::Status status = Parse(line).status();
    EXPECT_EQ(ExitCode(status), 2) << line;
    EXPECT_THAT(MessageOf(status), HasSubstr(problem));
    EXPECT_EQ(HintOf(status), "See walpost " + topic + "--help.");
  }
}

TEST(ParserTest, NoWordIsSilentlyDropped) {
  for (const char* line :
       {"prune -- --dry-run", "status -- now", "trace 1 2", "trace -- 1 2", "trace 1 -- 2",
        "slot drop -- other", "-- prune --dryrun", "quarantine -- list x"}) {
    EXPECT_EQ(ExitCode(Parse(line).status()), 2) << line << " was read as " << Read(line);
  }
}

TEST(ParserTest, ErrorsShowNoSecret) {
  for (const char* line : {"run --password=hunter2", "run postgresql://app:hunter2@db/shop",
                           "postgresql://app:hunter2@db/shop"}) {
    const absl::Status status = Parse(line).status();
    EXPECT_FALSE(status.ok());
    EXPECT_THAT(OneLine(status), Not(HasSubstr("hunter2")));
  }
}

TEST(ArgumentsTest, TheLastValueCountsAndADurationNeedsAUnit) {
  Arguments arguments;
  EXPECT_EQ(*arguments.Duration("--timeout", absl::Seconds(7)), absl::Seconds(7));
  arguments.Set("--timeout", {"1s", "2d"});
  EXPECT_EQ(*arguments.Duration("--timeout", {}), absl::Hours(48));
  arguments.Set("--timeout", {"90"});
  EXPECT_EQ(MessageOf(arguments.Duration("--timeout", {}).status()),
            "--timeout \"90\" is not a duration");
}

TEST(HelpTest, IsGivenHoweverItIsAskedForAndDespiteMistakes) {
  for (const char* line :
       {"help slot drop", "slot drop --help", "-h slot drop", "slot drop --bogus -h"}) {
    EXPECT_THAT(Read(line), HasSubstr("\nUsage: walpost slot drop [FLAGS]\n")) << line;
  }
  EXPECT_THAT(Read("trace --help"), HasSubstr("\nUsage: walpost trace ID [FLAGS]\n"));
  EXPECT_THAT(Read("help slot"), AllOf(HasSubstr("\n  drop "), Not(HasSubstr("\n  run "))));
  EXPECT_THAT(Read("help"), AllOf(HasSubstr("\n  slot "), HasSubstr("Exit codes:")));
  EXPECT_THAT(Read("--version"), StartsWith("walpost "));
}

TEST(HelpTest, EveryCommandHasExamplesThatParseAsThatCommand) {
  for (const Command& command : Commands()) {
    EXPECT_TRUE(command.run == nullptr || !command.examples.empty()) << command.path;
    for (const std::string& example : command.examples) {
      EXPECT_THAT(HelpText(&command), HasSubstr(example));
      // An example may be a list or a pipeline of commands.
      bool shows_command = false;
      for (const absl::string_view part : absl::StrSplit(example, absl::ByAnyChar("&|>()"))) {
        const size_t start = part.find("walpost ");
        if (start == part.npos) continue;
        const absl::StatusOr<Invocation> parsed = Parse(std::string(part.substr(start + 8)));
        ASSERT_TRUE(parsed.ok() && parsed->command != nullptr)
            << example << ": " << parsed.status();
        shows_command |= parsed->command->path.starts_with(command.path);
      }
      EXPECT_TRUE(shows_command) << example;
    }
  }
}

absl::StatusOr<std::string> CompletionScript(const std::string& shell) {
  ASSIGN_OR_RETURN(const Invocation invocation, Parse("completion " + shell));
  Context context(invocation.arguments);
  testing::internal::CaptureStdout();
  const absl::Status status = invocation.command->run(context);
  std::string script = testing::internal::GetCapturedStdout();
  RETURN_IF_ERROR(status);
  return script;
}

TEST(CompletionTest, BashOffersEveryCommandAndFlagInItsPlace) {
  // The words typed so far, and the first choice for the last. None leaves it to file names.
  Texts cases = {{"--json slot dr", "drop"},     {"completion z", "zsh"},
                 {"init --existing sk", "skip"}, {"run --config r", ""},
                 {"status --forc", ""},          {"dro", ""}};
  for (const Command& command : Commands()) {
    cases.emplace_back(command.path, command.path.substr(command.path.rfind(' ') + 1));
    cases.emplace_back(command.path + " --jso", "--json");
    for (const Flag& flag : command.flags) {
      if (flag.name.starts_with('-')) cases.emplace_back(command.path + " " + flag.name, flag.name);
    }
  }
  test::Args bash = {"bash", "-c", *CompletionScript("bash") + R"sh(
      for line; do
        COMP_WORDS=(walpost $line) COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _walpost
        echo "$line: $(printf '%s\n' "${COMPREPLY[@]}" | LC_ALL=C sort | head -n 1)"
      done)sh",
                     "bash"};
  std::vector<std::string> expected;
  for (const auto& [typed, choice] : cases) {
    bash.push_back(typed);
    expected.push_back(typed + ": " + choice);
  }
  EXPECT_EQ(test::OutputOf(bash), absl::StrJoin(expected, "\n"));
}

TEST(CompletionTest, OtherShellsGetTheirOwnScriptOrAnError) {
  EXPECT_THAT(*CompletionScript("zsh"),
              AllOf(StartsWith("#compdef walpost\n"), HasSubstr("'walpost slot drop'|")));
  EXPECT_THAT(*CompletionScript("fish"), HasSubstr("case 'walpost slot drop *'\n"));
  EXPECT_EQ(ExitCode(CompletionScript("csh").status()), 2);
}

TEST(TableTest, AlignsByCharactersAsTheyAreShown) {
  const std::vector<std::pair<Table, std::string>> cases = {
      {{}, ""},
      {{{"ID", "TOPIC"}, {"12345", "t"}}, "ID     TOPIC\n12345  t\n"},
      {{{"été", "x"}, {"a", "y"}}, "été  x\na    y\n"},
      {{{"\n", "x"}, {"a", "\x1b"}}, "\\x0a  x\na     \\x1b\n"},
      {{{"a", "b", ""}, {}, {"a long last cell"}}, "a  b\n\na long last cell\n"},
  };
  for (const auto& [rows, text] : cases) EXPECT_EQ(Align(rows), text);
}

// What a Screen shows of one row, on a terminal of 20 columns or else in a file.
// NOLINTBEGIN(concurrency-mt-unsafe): one thread.
std::string Shown(bool terminal, const char* term, const char* no_color) {
  setenv("TERM", term, 1);
  setenv("NO_COLOR", no_color, 1);
  testing::internal::CaptureStdout();
  const int file = dup(STDOUT_FILENO);
  int master = -1;
  int slave = -1;
  const winsize size{.ws_col = 20};
  CHECK_EQ(openpty(&master, &slave, nullptr, nullptr, &size), 0);
  if (terminal) dup2(slave, STDOUT_FILENO);
  Screen screen;
  dup2(file, STDOUT_FILENO);
  for (const int descriptor : {file, master, slave}) close(descriptor);
  screen.Cell("ök", 5, Colour::kGreen).Line("one two three four \a");
  screen.Show();
  return testing::internal::GetCapturedStdout();
}
// NOLINTEND(concurrency-mt-unsafe)

TEST(ScreenTest, ColoursAndWrapsOnlyOnATerminal) {
  EXPECT_EQ(Shown(true, "xterm", ""), "\x1b[32mök\x1b[0m   one two three\n     four \\x07\n");
  EXPECT_EQ(Shown(true, "xterm", "1"), "ök   one two three\n     four \\x07\n");
  EXPECT_EQ(Shown(true, "dumb", ""), "ök   one two three four \\x07\n");
  EXPECT_EQ(Shown(false, "xterm", ""), "ök   one two three four \\x07\n");
}

TEST(OutputTest, AnErrorIsPrintedOnceInItsPartsAndCannotActOnATerminal) {
  const auto printed = [](const absl::Status& status, bool json) {
    testing::internal::CaptureStderr();
    PrintError(status, json);
    return testing::internal::GetCapturedStderr();
  };
  const absl::Status status = ContinuityError("a\nb").Detail("c\x1b").Hint("d");
  EXPECT_EQ(printed(status, false), "error: a\\x0ab\ndetail: c\\x1b\nhint: d\n");
  EXPECT_EQ(printed(Failure("a"), false), "error: a\n");
  EXPECT_THAT(printed(status, true), testing::ContainsRegex("\"exit_code\": ?3"));
  EXPECT_EQ(printed(AlreadyShown(status), false), "");
  EXPECT_EQ(ExitCode(AlreadyShown(status)), 3);
}

}  // namespace
}  // namespace walpost::cli
