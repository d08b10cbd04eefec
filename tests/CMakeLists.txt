walpost_precompiled(walpost_test_headers <gmock/gmock.h> <gtest/gtest.h>)
target_link_libraries(walpost_test_headers PUBLIC GTest::gmock)
# Test bodies are not worth the time that optimising them takes.
target_compile_options(walpost_test_headers PUBLIC -O0)

# Makes the test program <folder>_test from every source file under tests/<folder>.
function(walpost_test folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${folder}_test ${sources})
  target_include_directories(${folder}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${folder}_test PRIVATE GTest::gtest_main ${ARGN})
  walpost_use_precompiled(${folder}_test walpost_test_headers)
  add_test(NAME ${folder} COMMAND ${folder}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

walpost_test(base walpost_base)
walpost_test(config walpost_config walpost_test_support)
walpost_test(outbox walpost_outbox)

add_subdirectory(support)
walpost_test(e2e walpost_test_support PkgConfig::libpq)
if(TARGET walpost)
  add_dependencies(e2e_test walpost)
endif()

# Not a test, since its figures depend on the machine. scripts/bench runs it.
file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.cc)
add_executable(walpost_bench ${bench_sources})
target_link_libraries(walpost_bench PRIVATE walpost_test_support absl::strings absl::str_format
                      PkgConfig::libpq PkgConfig::rdkafka)
target_compile_options(walpost_bench PRIVATE -O0)
