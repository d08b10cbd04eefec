#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/wakeup.h"

namespace walpost::standard_output {

// Writes whole lines, and tells `written` how many more are safely out. It blocks until it has done
// or `stop` is raised. Threads take turns, and a line that one left half written is finished first.
absl::Status WriteLines(int fd, std::string_view lines, const StopFlag& stop,
                        absl::FunctionRef<void(size_t count)> written);

}  // namespace walpost::standard_output
