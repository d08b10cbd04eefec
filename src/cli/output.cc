#include "cli/output.h"

#include "absl/strings/cord.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/logging.h"
#include "base/status.h"
#include "base/text.h"
#include "health/report_json.h"
#include "walpost/report/setup.pb.h"

namespace walpost::cli {

void PrintLines(std::FILE* stream, std::string_view text) {
  const std::string safe = absl::StrJoin(
      absl::StrSplit(ToAbsl(text), '\n'), "\n",
      [](std::string* out, absl::string_view line) { *out += Printable(ToStd(line)); });
  if (stream == stderr) {
    WriteToStderr(safe);
    return;
  }
  std::fputs(safe.c_str(), stream);
  std::fflush(stream);
}

absl::Status AlreadyShown(absl::Status status) {
  status.SetPayload("shown", absl::Cord());
  return status;
}

void PrintError(const absl::Status& status, bool json) {
  if (status.GetPayload("shown")) return;
  report::ErrorReport error;
  error.set_error(Printable(WithoutSecrets(MessageOf(status))));
  error.set_detail(WithoutSecrets(DetailOf(status)));
  error.set_hint(WithoutSecrets(HintOf(status)));
  error.set_exit_code(ExitCode(status));
  if (json) return PrintLines(stderr, health::ReportJson(error) + "\n");
  std::string text = "error: " + error.error() + "\n";
  if (!error.detail().empty()) text += "detail: " + error.detail() + "\n";
  if (!error.hint().empty()) text += "hint: " + error.hint() + "\n";
  PrintLines(stderr, text);
}

}  // namespace walpost::cli
