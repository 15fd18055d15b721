# `cmake --install`: the same layout and package files as `make install`, for any target system.

add_custom_target(composimplex_all ALL)
add_dependencies(composimplex_all composimplex_cargo)

install(DIRECTORY include/ bindings/cpp/include/ DESTINATION include)
install(FILES "${built}/${static_file}" DESTINATION lib)
set(installed_shared "")
if(import_file)
  install(PROGRAMS "${built}/${shared_file}" DESTINATION bin)
  install(FILES "${built}/${import_file}" DESTINATION lib)
  set(installed_shared "bin/${shared_file}")
elseif(shared_file)
  install(PROGRAMS "${built}/${shared_file}" DESTINATION lib)
  set(installed_shared "lib/${shared_file}")
endif()

file(STRINGS Cargo.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "([0-9]+)[.0-9]+" version "${version}")
set(major "${CMAKE_MATCH_1}")

configure_file(packaging/cmake/fill-in.cmake.in fill-in.cmake @ONLY)
install(SCRIPT "${PROJECT_BINARY_DIR}/fill-in.cmake")
install(FILES "${PROJECT_BINARY_DIR}/stage/composimplex.pc" DESTINATION lib/pkgconfig)
install(DIRECTORY "${PROJECT_BINARY_DIR}/stage/" DESTINATION lib/cmake/composimplex FILES_MATCHING PATTERN *.cmake)
