# For FetchContent and add_subdirectory. It has cargo build the library for this machine, and defines
# the same two targets as the installed package. See docs/install.md.
cmake_minimum_required(VERSION 3.18)
project(composimplex LANGUAGES NONE)

option(COMPOSIMPLEX_GPU "Build the GPU backend. OFF gives a smaller library, sooner." ON)
set(COMPOSIMPLEX_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/target" CACHE PATH "Where cargo builds")
find_program(COMPOSIMPLEX_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" DOC "Rust's cargo" REQUIRED)

set(features "")
if(NOT COMPOSIMPLEX_GPU)
  set(features --no-default-features)
endif()
set(release "${COMPOSIMPLEX_CARGO_TARGET_DIR}/release")
if(APPLE)
  set(shared "${release}/libcomposimplex.dylib")
else()
  set(shared "${release}/libcomposimplex.so")
endif()
set(static "${release}/libcomposimplex.a")
# rustc writes here the system libraries that the static library needs, and the linker reads them.
set(native_libs "${release}/native-static-libs")

# It always runs: cargo knows best what is out of date.
add_custom_target(composimplex_cargo
  COMMAND "${COMPOSIMPLEX_CARGO}" rustc --release --locked --lib ${features}
    --target-dir "${COMPOSIMPLEX_CARGO_TARGET_DIR}" -- --print "native-static-libs=${native_libs}"
  BYPRODUCTS "${shared}" "${static}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL VERBATIM)

add_library(composimplex::composimplex SHARED IMPORTED GLOBAL)
set_target_properties(composimplex::composimplex PROPERTIES IMPORTED_LOCATION "${shared}" IMPORTED_NO_SONAME TRUE)

add_library(composimplex::static STATIC IMPORTED GLOBAL)
set_target_properties(composimplex::static PROPERTIES
  IMPORTED_LOCATION "${static}" INTERFACE_LINK_LIBRARIES "-Wl,@\"${native_libs}\"")

foreach(target composimplex::composimplex composimplex::static)
  add_dependencies(${target} composimplex_cargo)
  target_include_directories(${target} INTERFACE
    "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/bindings/cpp/include")
endforeach()
