# Real servers and processes for the end-to-end tests and the benchmark. It shares no code with the
# product, so that the two cannot agree on a mistake.
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(walpost_test_support STATIC ${sources})
target_include_directories(walpost_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(walpost_test_support PUBLIC Threads::Threads
                      PRIVATE PkgConfig::libpq PkgConfig::rdkafka PkgConfig::curl
                              protobuf::libprotobuf)
# Only these two files know where the tree is, so the others are cached across checkouts.
set_source_files_properties(scratch.cc walpost.cc PROPERTIES COMPILE_DEFINITIONS
  "WALPOST_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";WALPOST_BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")
