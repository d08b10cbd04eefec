# Embeds each NAME.sql as walpost::sql::NAME in "sql/NAME.h", so the binary needs no files beside it.
file(GLOB scripts CONFIGURE_DEPENDS *.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts})
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  file(READ ${script} text)
  file(CONFIGURE OUTPUT include/sql/${name}.h @ONLY CONTENT
       "#pragma once\nnamespace walpost::sql {\ninline constexpr const char* @name@ = R\"sql(@text@)sql\";\n}\n")
endforeach()
add_library(walpost_sql INTERFACE)
target_include_directories(walpost_sql SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/include)
install(FILES ${scripts} DESTINATION ${CMAKE_INSTALL_DATADIR}/walpost/sql)
