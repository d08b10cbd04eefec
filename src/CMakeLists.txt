# One library a folder. Each uses only those above it.
walpost_library(base PUBLIC absl::status absl::statusor absl::strings absl::str_format absl::time
                absl::flat_hash_map absl::flat_hash_set absl::cleanup glog::glog Threads::Threads
                PRIVATE simdjson::simdjson)
set_source_files_properties(base/version.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                            COMPILE_DEFINITIONS WALPOST_VERSION="${PROJECT_VERSION}")
walpost_library(config PUBLIC walpost_base walpost_proto
                PRIVATE PkgConfig::yaml nlohmann_json::nlohmann_json OpenSSL::Crypto)
walpost_library(outbox PUBLIC walpost_base walpost_proto PRIVATE PkgConfig::pcre2 OpenSSL::Crypto)
walpost_library(pgoutput PUBLIC walpost_base)
walpost_library(relay PUBLIC walpost_base walpost_proto)
walpost_library(postgres PUBLIC walpost_config walpost_outbox walpost_pgoutput walpost_relay
                PRIVATE PkgConfig::libpq OpenSSL::SSL walpost_sql)
walpost_library(kafka PUBLIC walpost_config walpost_outbox walpost_relay PkgConfig::rdkafka
                PRIVATE OpenSSL::Crypto)
walpost_library(service PUBLIC walpost_postgres walpost_kafka
                PRIVATE nlohmann_json::nlohmann_json PkgConfig::microhttpd PkgConfig::prometheus)
if(systemd_FOUND)
  target_link_libraries(walpost_service PRIVATE PkgConfig::systemd)
  set_source_files_properties(service/systemd.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                              COMPILE_DEFINITIONS WALPOST_SYSTEMD)
endif()
walpost_library(admin PUBLIC walpost_service PRIVATE walpost_sql PkgConfig::curl)
walpost_library(inbox PUBLIC walpost_postgres walpost_kafka PRIVATE walpost_sql)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(walpost ${cli_sources})
target_link_libraries(walpost PRIVATE walpost_admin walpost_inbox CLI11::CLI11)
# librdkafka allocates several blocks for each record, and glibc's malloc spends a fifth of a
# drain's CPU time on them. Sanitizers bring a malloc of their own.
pkg_check_modules(jemalloc IMPORTED_TARGET jemalloc)
if(jemalloc_FOUND AND NOT WALPOST_SANITIZE)
  target_link_libraries(walpost PRIVATE PkgConfig::jemalloc)
endif()
walpost_use_precompiled(walpost walpost_headers)
