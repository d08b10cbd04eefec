#pragma once

#include <string>

#include "config/debezium/deployment.h"
#include "config/document.h"

// The parts of ParseDeployment.
namespace walpost::config::debezium {

// Adds a map's members. Nested maps give dotted names, and lists give comma-separated values.
void AddOptions(const Node& map, const std::string& path, const std::string& prefix,
                Options& options);

// From Strimzi's resources of those kinds.
Options ReadKafkaConnector(const Node& resource, const std::string& path);
Options ReadKafkaConnect(const Node& resource, const std::string& path);

// From the options in Debezium Server's application.properties.
absl::StatusOr<Deployment> ReadServer(Options properties, const Environment& environment);

// Rewrites every ${provider:path:key} as a reference of walpost's.
void RewriteProviders(Deployment& deployment);

// Such as DB_LOGIN_PASSWORD for db-login.password.
std::string VariableName(const std::string& name);

}  // namespace walpost::config::debezium
