#include <glog/logging.h>

#include "config/references.h"
#include "fuzz.h"

WALPOST_FUZZ(text) {
  namespace config = walpost::config;
  CHECK(config::Expand(config::EscapeReferences(text), {}).value() == text);
  // A fuzzer must not open whatever files it happens to name.
  if (text.find("file:") == text.npos && text.find("properties:") == text.npos) {
    config::Expand(text, {{"A", "${env:A}"}}).IgnoreError();
  }
}
