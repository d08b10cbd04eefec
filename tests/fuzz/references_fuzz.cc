#include <glog/logging.h>

#include "config/references.h"
#include "fuzz.h"

WALPOST_FUZZ(text) {
  using namespace walpost::config;
  CHECK(Expand(EscapeReferences(text), {}).value() == text);
  // A fuzzer must not open whatever files it happens to name.
  if (text.find("file:") == text.npos && text.find("properties:") == text.npos) {
    Expand(text, {{"A", "${env:A}"}}).IgnoreError();
  }
}
