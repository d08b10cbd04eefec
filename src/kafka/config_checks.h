#pragma once

#include "config/checks.h"

namespace walpost::kafka {

// As config::CheckValues, for the section `kafka`.
void CheckConfig(const Config& config, const config::ReportProblem& report);

}  // namespace walpost::kafka
