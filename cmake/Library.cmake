# Makes the library walpost_<folder> from every source file under src/<folder>.
function(walpost_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${folder}/*.cc)
  add_library(walpost_${folder} STATIC ${sources})
  target_include_directories(walpost_${folder} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(walpost_${folder} ${ARGN})
  walpost_use_precompiled(walpost_${folder} walpost_headers)
endfunction()
