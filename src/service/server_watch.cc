#include "service/server_watch.h"

#include <array>

#include "base/clock.h"
#include "base/retry.h"
#include "base/status.h"
#include "postgres/descendants.h"
#include "postgres/inspect.h"
#include "walpost/config.pb.h"

namespace walpost::service {
namespace {

constexpr absl::Duration kInterval = absl::Seconds(1);

}  // namespace

void ServerWatch::Run(const StopFlag& stop) {
  const auto tell = [&](const absl::Status& failure, bool /*is_new*/) {
    looks_.Put({failure, target_});
    return true;
  };
  Retry(stop, [&] { return WatchOneConnection(stop); }, tell).IgnoreError();
}

absl::Status ServerWatch::WatchOneConnection(const StopFlag& stop) {
  ASSIGN_OR_RETURN(const Config config, provider_());
  ASSIGN_OR_RETURN(postgres::Connection connection,
                   postgres::Connection::Open(config.postgres(), stop));
  if (find_target_ && !target_) {
    ASSIGN_OR_RETURN(target_, postgres::CaughtUpPosition(connection));
  }
  while (!stop.raised()) {
    ASSIGN_OR_RETURN(relay::ServerFacts server,
                     postgres::InspectServer(connection, config, mapper_));
    RETURN_IF_ERROR(postgres::InspectDescendants(connection, config, server));
    looks_.Put({std::move(server), target_});
    // The server speaks unasked only to say goodbye.
    std::array descriptors = {pollfd{connection.socket(), POLLIN}, pollfd{stop.fd(), POLLIN}};
    PollUntil(descriptors, MonotonicNow() + kInterval);
  }
  return absl::OkStatus();
}

}  // namespace walpost::service
