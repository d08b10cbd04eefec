# One library a folder. Each uses only those above it.
walpost_library(base PUBLIC absl::status absl::statusor absl::strings absl::str_format absl::time
                absl::flat_hash_map absl::flat_hash_set absl::cleanup glog::glog Threads::Threads
                PRIVATE simdjson::simdjson)
walpost_library(config PUBLIC walpost_base walpost_proto
                PRIVATE PkgConfig::yaml nlohmann_json::nlohmann_json OpenSSL::Crypto)
walpost_library(outbox PUBLIC walpost_base walpost_proto PRIVATE PkgConfig::pcre2 OpenSSL::Crypto)
