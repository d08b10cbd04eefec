#include "config/control.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "config/duration.h"
#include "walpost/config.pb.h"

namespace walpost::config {

bool SendsToKafka(const Config& config) { return config.destination() == Config::KAFKA; }

std::string DestinationKey(const Config& config) {
  return SendsToKafka(config)
             ? ""
             : absl::AsciiStrToLower(Config::Destination_Name(config.destination()));
}

bool StoresInPostgres(const Config& config) {
  const ControlConfig::Store store = config.control().store();
  return store == ControlConfig::AUTO ? !SendsToKafka(config) : store == ControlConfig::POSTGRES;
}

absl::Duration ReceiptsLifetime(const Config& config) {
  const absl::Duration keep = ToDuration(config.receipts().keep());
  if (!config.retention().has_older_than()) return keep;
  return std::max(keep, ToDuration(config.retention().older_than()) + absl::Hours(7 * 24));
}

}  // namespace walpost::config
