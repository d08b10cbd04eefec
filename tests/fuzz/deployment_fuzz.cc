#include "debezium/import/deployment.h"
#include "fuzz.h"

// Reaches the YAML and JSON trees, Strimzi, config providers and Debezium Server's expressions.
WALPOST_FUZZ(text) {
  for (const char* path : {"file", "file.yaml"}) {
    walpost::debezium::ParseDeployment({{path, text}}, {{"A", "a"}}).IgnoreError();
  }
}
