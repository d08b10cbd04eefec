walpost_precompiled(walpost_test_headers <gmock/gmock.h> <gtest/gtest.h>)
target_link_libraries(walpost_test_headers PUBLIC GTest::gmock)
# Test bodies are not worth the time that optimising them takes.
target_compile_options(walpost_test_headers PUBLIC -O0)

# walpost_test(<folder> [SHARDS <count>] <library>...)
# Makes the test program <folder>_test from every source file under tests/<folder>. With SHARDS,
# CTest runs it that many times side by side, each time with a share of the tests.
function(walpost_test folder)
  cmake_parse_arguments(arg "" SHARDS "" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${folder}_test ${sources})
  target_include_directories(${folder}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${folder}_test PRIVATE GTest::gtest_main ${arg_UNPARSED_ARGUMENTS})
  walpost_use_precompiled(${folder}_test walpost_test_headers)
  set(run COMMAND ${folder}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  if(NOT arg_SHARDS)
    add_test(NAME ${folder} ${run})
    return()
  endif()
  math(EXPR last "${arg_SHARDS} - 1")
  foreach(shard RANGE ${last})
    add_test(NAME ${folder}.${shard} ${run})
    # The cost makes the long runs start first.
    set_tests_properties(${folder}.${shard} PROPERTIES COST 1000
      ENVIRONMENT "GTEST_TOTAL_SHARDS=${arg_SHARDS};GTEST_SHARD_INDEX=${shard}")
  endforeach()
endfunction()

walpost_test(base walpost_base)
walpost_test(config walpost_service walpost_test_support)
walpost_test(debezium walpost_service walpost_test_support)
walpost_test(format walpost_format)
walpost_test(outbox walpost_kafka walpost_test_support)
walpost_test(postgres walpost_postgres)
walpost_test(kafka walpost_kafka)
walpost_test(pgoutput walpost_pgoutput)
walpost_test(health walpost_health)
walpost_test(command walpost_command)
walpost_test(receipts walpost_receipts)
walpost_test(coverage walpost_coverage)
walpost_test(quarantine walpost_quarantine PkgConfig::libpq)
walpost_test(retention walpost_retention walpost_test_support)
walpost_test(setup walpost_setup)
walpost_test(history walpost_history)
walpost_test(inbox walpost_inbox)
walpost_test(stdout walpost_stdout)
walpost_test(service walpost_service)
walpost_test(cli walpost_cli walpost_test_support)

# A library, so that it is optimised: the simulation spends its time here.
add_library(walpost_model STATIC model/broker.cc model/database.cc model/scenario.cc
            model/store.cc model/table.cc model/world.cc)
target_include_directories(walpost_model PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(walpost_model PUBLIC walpost_relay)
walpost_use_precompiled(walpost_model walpost_headers)
walpost_test(relay walpost_model)
walpost_test(sim walpost_model)

add_subdirectory(support)
walpost_test(e2e SHARDS 4 walpost_service walpost_test_support PkgConfig::libpq)
add_dependencies(e2e_test walpost)

# Not a test, since its figures depend on the machine. scripts/bench runs it.
file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.cc)
add_executable(walpost_bench ${bench_sources})
target_link_libraries(walpost_bench PRIVATE walpost_test_support absl::strings absl::str_format
                      PkgConfig::libpq PkgConfig::rdkafka)
target_compile_options(walpost_bench PRIVATE -O0)

add_executable(mapping_bench EXCLUDE_FROM_ALL mapping_bench/main.cc outbox/fixture.cc)
target_include_directories(mapping_bench PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(mapping_bench PRIVATE walpost_kafka)
