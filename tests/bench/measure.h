#pragma once

#include <cmath>

#include "bench/scenarios.h"

namespace walpost::bench {

class Lab;

// One trial's outcome. What it did not measure is NAN.
struct Figures {
  double events_per_second = NAN;  // From the first record that the broker stores to the last.
  double first_record_ms = NAN;    // From the start of the process or connector.
  double walsender_busy = NAN;     // The share of a core.
  double cpu_us_per_event = NAN;
  double peak_rss_mb = NAN;
  double p50_ms = NAN;  // From just before the commit until a consumer has the record.
  double p99_ms = NAN;
};

// Throws unless every event arrived, in commit order within its partition.
Figures Measure(Lab& lab, const Scenario& scenario, Contender contender);

}  // namespace walpost::bench
