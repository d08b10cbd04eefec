# Defences for the optimised product. They travel with the precompiled headers, which every part of
# it uses and the tests do not.

set(hardening -fstack-protector-strong -fstack-clash-protection -Werror=format-security
              -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3 -D_GLIBCXX_ASSERTIONS)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  list(APPEND hardening -fcf-protection)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  list(APPEND hardening -mbranch-protection=standard)
endif()

if(CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT WALPOST_SANITIZE)
  target_compile_options(walpost_headers PUBLIC ${hardening})
  add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack)
endif()
