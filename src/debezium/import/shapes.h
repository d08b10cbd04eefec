#pragma once

#include <string>

#include "config/document.h"
#include "debezium/import/deployment.h"

// The parts of ParseDeployment.
namespace walpost::debezium {

// Adds a map's members. Nested maps give dotted names, and lists give comma-separated values.
void AddOptions(const config::Node& map, const std::string& path, const std::string& prefix,
                Options& options);

// From Strimzi's resources of those kinds.
Options ReadKafkaConnector(const config::Node& resource, const std::string& path);
Options ReadKafkaConnect(const config::Node& resource, const std::string& path);

// From the options in Debezium Server's application.properties.
absl::StatusOr<Deployment> ReadServer(Options properties, const config::Environment& environment);

// Rewrites every ${provider:path:key} as a reference of walpost's.
void RewriteProviders(Deployment& deployment);

// Such as DB_LOGIN_PASSWORD for db-login.password.
std::string VariableName(const std::string& name);

}  // namespace walpost::debezium
