#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/logging.h"
#include "base/status.h"
#include "cli/context.h"
#include "cli/output.h"
#include "cli/parser.h"

// Read by jemalloc, where it is linked. One thread allocates what another frees, and by default the
// freed pages would wait ten seconds in an arena for each.
extern "C" const char* malloc_conf;
const char* malloc_conf = "narenas:1,dirty_decay_ms:1000";

namespace walpost::cli {
namespace {

absl::Status Run(std::span<char*> argv) {
  ASSIGN_OR_RETURN(Invocation invocation, ParseCommandLine(argv));
  if (invocation.command == nullptr) {
    PrintLines(stdout, invocation.text);
    return absl::OkStatus();
  }
  Context context(std::move(invocation.arguments));
  if (invocation.command->needs_config) RETURN_IF_ERROR(context.LoadConfig());
  return invocation.command->run(context);
}

}  // namespace
}  // namespace walpost::cli

int main(int argc, char** argv) {
  const std::span<char*> words(argv, argc);
  const bool json = std::ranges::count(words, std::string_view("--json")) > 0;
  // A core dump would hold passwords and payloads.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // Otherwise a socket would take the place of a closed one, and be written to.
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  std::signal(SIGPIPE, SIG_IGN);
  walpost::StartLogging(walpost::LogLevel::kInfo, json);

  const absl::Status status = walpost::cli::Run(words);
  if (!status.ok()) walpost::cli::PrintError(status, json);
  return walpost::ExitCode(status);
}
