#pragma once

#include <gmock/gmock.h>

#include "base/clock.h"
#include "base/status.h"
#include "e2e/fixture.h"
#include "service/wiring.h"
#include "walpost/config.pb.h"

#define ASSERT_OK(status) ASSERT_EQ(status, absl::OkStatus())

namespace walpost::test {

// A test that every implementation of a seam must pass. The parameter names one.
class ContractTest : public EndToEndTest, public testing::WithParamInterface<std::string> {
 protected:
  // For this test's servers, with `settings` as for --set.
  Config Configure(Args settings) {
    settings.insert(
        settings.begin(),
        {"name=" + name(), "postgres.url=" + url(), "postgres.slot=" + name(),
         "kafka.brokers=" + kafka().address(), "kafka.checkpoint_topic=" + checkpoint_topic()});
    return service::ReadConfig({.overrides = settings}).value()->Resolve().value();
  }

  // As a relay does, it looks again only when woken, so a wake-up that is forgotten fails the test.
  template <typename Condition>
  [[nodiscard]] bool WhenWoken(Condition condition) {
    const absl::Time deadline = MonotonicNow() + absl::FromChrono(kPatience);
    while (!condition()) {
      wakeup_.WaitUntil(deadline);
      if (MonotonicNow() >= deadline) return false;
    }
    return true;
  }

  Wakeup wakeup_;
  StopFlag stop_;
};

inline std::string NameOfParameter(const testing::TestParamInfo<std::string>& info) {
  return info.param;
}

}  // namespace walpost::test
