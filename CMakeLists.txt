# Has cargo build the library for the system that CMake builds for. Fetched or added as a subdirectory,
# it defines the same two targets as the installed package; by itself, it installs that package. See
# docs/install.md.
cmake_minimum_required(VERSION 3.18)
project(composimplex LANGUAGES C)

# An iOS app may not hold a bare shared library.
include(CMakeDependentOption)
cmake_dependent_option(COMPOSIMPLEX_SHARED "Build the shared library too. If OFF, both targets are static." ON
  "NOT CMAKE_SYSTEM_NAME STREQUAL iOS" OFF)
option(COMPOSIMPLEX_GPU "Build the GPU backend. OFF gives a smaller library, sooner." ON)
option(COMPOSIMPLEX_NATIVE_SHADERS "Give GPU plans as SPIR-V and MSL even without that backend." OFF)
set(COMPOSIMPLEX_RUST_TARGET "" CACHE STRING "Rust's name for the target, if the toolchain does not tell it")
set(COMPOSIMPLEX_CARGO_PROFILE release CACHE STRING "Cargo's profile")
set(COMPOSIMPLEX_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/target" CACHE PATH "Where cargo builds")
find_program(COMPOSIMPLEX_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" "$ENV{USERPROFILE}/.cargo/bin"
  DOC "Rust's cargo" NO_CMAKE_FIND_ROOT_PATH REQUIRED)

include(packaging/cmake/rust-target.cmake)
include(packaging/cmake/libraries.cmake)

set(cargo_flags --profile ${COMPOSIMPLEX_CARGO_PROFILE} --target-dir "${COMPOSIMPLEX_CARGO_TARGET_DIR}")
set(built "${COMPOSIMPLEX_CARGO_TARGET_DIR}")
composimplex_rust_target(rust_target)
if(rust_target)
  message(STATUS "composimplex: building for ${rust_target}")
  list(APPEND cargo_flags --target ${rust_target})
  string(APPEND built "/${rust_target}")
endif()
string(REGEX REPLACE "^dev$" debug profile_folder "${COMPOSIMPLEX_CARGO_PROFILE}")
string(APPEND built "/${profile_folder}")
if(NOT COMPOSIMPLEX_GPU)
  list(APPEND cargo_flags --no-default-features)
  if(COMPOSIMPLEX_NATIVE_SHADERS)
    list(APPEND cargo_flags --features native-shaders)
  endif()
endif()
if(NOT COMPOSIMPLEX_SHARED)
  list(APPEND cargo_flags --crate-type staticlib)
endif()

set(environment "")
if(CMAKE_OSX_DEPLOYMENT_TARGET AND CMAKE_SYSTEM_NAME STREQUAL iOS)
  set(environment IPHONEOS_DEPLOYMENT_TARGET=${CMAKE_OSX_DEPLOYMENT_TARGET})
elseif(CMAKE_OSX_DEPLOYMENT_TARGET)
  set(environment MACOSX_DEPLOYMENT_TARGET=${CMAKE_OSX_DEPLOYMENT_TARGET})
endif()

# rustc writes here the system libraries that the static library needs.
set(native_libs "${built}/native-static-libs")
set(files ${static_file} ${shared_file} ${import_file})
list(TRANSFORM files PREPEND "${built}/")

# It always runs: cargo knows best what is out of date.
add_custom_target(composimplex_cargo
  COMMAND "${CMAKE_COMMAND}" -E env ${environment} "${COMPOSIMPLEX_CARGO}" rustc --locked --lib ${cargo_flags}
    -- ${link_flags} --print "native-static-libs=${native_libs}"
  BYPRODUCTS ${files}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL VERBATIM)

add_library(composimplex::static STATIC IMPORTED GLOBAL)
set_target_properties(composimplex::static PROPERTIES IMPORTED_LOCATION "${built}/${static_file}")
if(WIN32)
  target_link_libraries(composimplex::static INTERFACE ${windows_libraries})
else()
  target_link_libraries(composimplex::static INTERFACE "-Wl,@\"${native_libs}\"")
endif()

if(COMPOSIMPLEX_SHARED)
  add_library(composimplex::composimplex SHARED IMPORTED GLOBAL)
  set_target_properties(composimplex::composimplex PROPERTIES IMPORTED_LOCATION "${built}/${shared_file}")
  if(WIN32)
    set_target_properties(composimplex::composimplex PROPERTIES IMPORTED_IMPLIB "${built}/${import_file}")
  else()
    set_target_properties(composimplex::composimplex PROPERTIES IMPORTED_SONAME "${soname}")
  endif()
else()
  add_library(composimplex::composimplex INTERFACE IMPORTED GLOBAL)
  target_link_libraries(composimplex::composimplex INTERFACE composimplex::static)
endif()

foreach(target composimplex::composimplex composimplex::static)
  add_dependencies(${target} composimplex_cargo)
  target_include_directories(${target} INTERFACE
    "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/bindings/cpp/include")
endforeach()

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  include(packaging/cmake/install.cmake)
endif()
