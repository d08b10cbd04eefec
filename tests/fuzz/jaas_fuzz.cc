#include <glog/logging.h>

#include "absl/strings/str_replace.h"
#include "debezium/import/jaas.h"
#include "fuzz.h"

WALPOST_FUZZ(text) {
  using walpost::debezium::ParseJaas;
  ParseJaas(text);
  const std::string escaped = absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}});
  CHECK(ParseJaas("M required password=\"" + escaped + "\";").value().at("password") == text);
}
