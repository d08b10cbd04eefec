# Parsing these headers is most of the work of compiling a file, so it is done once and shared.
# -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON turns that off.
set(walpost_common_headers
    <algorithm> <chrono> <functional> <map> <memory> <optional> <set> <span> <sstream> <string>
    <thread> <variant> <vector>
    <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h> <absl/status/statusor.h>
    <absl/strings/str_cat.h> <absl/strings/str_format.h> <absl/strings/str_join.h>
    <absl/strings/str_split.h> <absl/time/time.h> <glog/logging.h>
    <google/protobuf/duration.pb.h> <google/protobuf/map_field_inl.h>)

# Makes a target that holds the common headers, and any further ones named, precompiled. A target
# that uses it must link it too, since both must be compiled with the same options.
function(walpost_precompiled target)
  file(CONFIGURE OUTPUT ${target}.cc CONTENT "")
  add_library(${target} STATIC ${CMAKE_CURRENT_BINARY_DIR}/${target}.cc)
  target_link_libraries(${target} PUBLIC absl::statusor absl::flat_hash_map glog::glog
                        protobuf::libprotobuf Threads::Threads)
  target_precompile_headers(${target} PRIVATE ${walpost_common_headers} ${ARGN})
endfunction()

function(walpost_use_precompiled target precompiled)
  target_link_libraries(${target} PRIVATE ${precompiled})
  target_precompile_headers(${target} REUSE_FROM ${precompiled})
endfunction()

walpost_precompiled(walpost_headers)
