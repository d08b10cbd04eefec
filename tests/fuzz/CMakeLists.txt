# One libFuzzer program for each source file here.
file(GLOB sources CONFIGURE_DEPENDS *_fuzz.cc)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE walpost_debezium)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()

target_sources(mapper_fuzz PRIVATE ../outbox/fixture.cc)
target_include_directories(mapper_fuzz PRIVATE ..)
