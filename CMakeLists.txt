cmake_minimum_required(VERSION 3.25)
project(walpost VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Transactional-outbox relay from PostgreSQL to Kafka")

option(WALPOST_WERROR "Treat compiler warnings as errors" OFF)
option(WALPOST_TESTS "Build the tests, if GoogleTest is installed" ${PROJECT_IS_TOP_LEVEL})
option(WALPOST_FUZZ "Build the fuzzers in tests/fuzz; needs Clang" OFF)
set(WALPOST_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Precompiled.cmake)
include(cmake/Hardening.cmake)
include(cmake/Library.cmake)

add_subdirectory(proto)
add_subdirectory(src)

if(WALPOST_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
if(WALPOST_TESTS)
  find_package(GTest)
  if(TARGET GTest::gmock)
    enable_testing()
    add_subdirectory(tests)
  endif()
endif()
