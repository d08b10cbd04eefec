# One library a folder. USES names the folders that it may include, and scripts/lint holds it to that.
walpost_library(base PUBLIC absl::status absl::statusor absl::strings absl::str_format absl::time
                absl::flat_hash_map absl::flat_hash_set absl::cleanup glog::glog Threads::Threads
                PRIVATE simdjson::simdjson)
set_source_files_properties(base/version.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                            COMPILE_DEFINITIONS WALPOST_VERSION="${PROJECT_VERSION}")
walpost_library(config USES base PUBLIC walpost_proto
                PRIVATE PkgConfig::yaml nlohmann_json::nlohmann_json)
walpost_library(pgoutput USES base)
walpost_library(format USES base pgoutput PUBLIC walpost_proto
                PRIVATE OpenSSL::Crypto PkgConfig::pcre2)
walpost_library(outbox USES base pgoutput format PRIVATE PkgConfig::xxhash)
walpost_library(relay USES base outbox)
walpost_library(postgres USES base config pgoutput format outbox relay
                PRIVATE PkgConfig::libpq OpenSSL::SSL walpost_sql)
walpost_library(kafka USES base config format outbox relay PUBLIC PkgConfig::rdkafka
                PRIVATE OpenSSL::Crypto)
walpost_library(stdout USES base config format outbox relay)
set(common base config pgoutput format outbox relay postgres kafka)
walpost_library(command USES ${common})
list(APPEND common command)
walpost_library(quarantine USES ${common} PRIVATE walpost_sql)
walpost_library(polling USES ${common} quarantine)
walpost_library(receipts USES ${common} quarantine)
walpost_library(coverage USES ${common} receipts)
walpost_library(retention USES ${common} quarantine receipts)
walpost_library(setup USES ${common} receipts coverage retention PRIVATE walpost_sql)
walpost_library(history USES ${common} quarantine receipts coverage setup)
walpost_library(health USES ${common} quarantine polling coverage setup
                PRIVATE nlohmann_json::nlohmann_json PkgConfig::microhttpd PkgConfig::prometheus)
if(systemd_FOUND)
  target_link_libraries(walpost_health PRIVATE PkgConfig::systemd)
  set_source_files_properties(health/systemd.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                              COMPILE_DEFINITIONS WALPOST_SYSTEMD)
endif()
walpost_library(control USES ${common} polling receipts coverage health)
walpost_library(debezium USES ${common} quarantine setup PRIVATE PkgConfig::curl OpenSSL::Crypto)
walpost_library(inbox USES ${common} PRIVATE walpost_sql)
walpost_library(service USES ${common} stdout quarantine polling coverage retention setup health debezium)
walpost_library(cli USES ${common} quarantine receipts retention setup history health control
                debezium inbox service PRIVATE CLI11::CLI11)

add_executable(walpost main.cc)
target_link_libraries(walpost PRIVATE walpost_cli)
# librdkafka allocates several blocks for each record, and glibc's malloc spends a fifth of a
# drain's CPU time on them. Sanitizers bring a malloc of their own.
pkg_check_modules(jemalloc IMPORTED_TARGET jemalloc)
if(jemalloc_FOUND AND NOT WALPOST_SANITIZE)
  target_link_libraries(walpost PRIVATE PkgConfig::jemalloc)
endif()
walpost_use_precompiled(walpost walpost_headers)
