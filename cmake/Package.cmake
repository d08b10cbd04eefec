# What `cmake --install` installs, and the Debian package that `cpack -G DEB` makes of it.
install(TARGETS walpost)
install(FILES docker/systemd/walpost.service DESTINATION lib/systemd/system)
install(FILES CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN "*.in" EXCLUDE)
# Present where scripts/setup built the librdkafka that is linked in.
install(FILES ${rdkafka_LIBRARY_DIRS}/../LICENSES.txt DESTINATION ${CMAKE_INSTALL_DOCDIR}
        RENAME librdkafka-licenses.txt OPTIONAL)

set(manual ${PROJECT_BINARY_DIR}/walpost.1.gz)
add_custom_command(OUTPUT ${manual}
  COMMAND ${CMAKE_COMMAND} -Dprogram=$<TARGET_FILE:walpost> -Dversion=${PROJECT_VERSION}
          -Dtemplate=${PROJECT_SOURCE_DIR}/docs/walpost.1.in
          -P ${PROJECT_SOURCE_DIR}/cmake/Manual.cmake
  DEPENDS walpost docs/walpost.1.in cmake/Manual.cmake VERBATIM)
set(generated ${manual})
install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

foreach(script bash-completion/completions/walpost zsh/vendor-completions/_walpost
        fish/vendor_completions.d/walpost.fish)
  string(REGEX MATCH "^[a-z]+" shell ${script})
  cmake_path(GET script PARENT_PATH folder)
  cmake_path(GET script FILENAME name)
  add_custom_command(OUTPUT walpost.${shell}
    COMMAND walpost completion ${shell} > walpost.${shell} DEPENDS walpost)
  list(APPEND generated walpost.${shell})
  install(FILES ${PROJECT_BINARY_DIR}/walpost.${shell}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder} RENAME ${name})
endforeach()
# All that is installed.
add_custom_target(product ALL DEPENDS ${generated})

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The walpost maintainers")
set(CPACK_PACKAGE_DESCRIPTION
"walpost reads inserts into an outbox table from a logical replication slot,
publishes them to Kafka in commit order, and advances the slot only after
the broker has acknowledged them.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/docker/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
