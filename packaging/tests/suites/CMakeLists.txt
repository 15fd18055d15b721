# The C and C++ tests for Windows, against an installation. Elsewhere the Makefile builds them.
cmake_minimum_required(VERSION 3.18)
project(suites C CXX)
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
if(MSVC)
  add_compile_options(/W3 /utf-8 /D_CRT_SECURE_NO_WARNINGS)
else()
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Werror)
endif()
enable_testing()

find_package(composimplex 1.0 REQUIRED)
get_target_property(dll composimplex::composimplex IMPORTED_LOCATION)
file(COPY "${dll}" DESTINATION .)
# Beside the DLL, whatever the generator's configuration.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}>")
get_filename_component(root ../../.. ABSOLUTE)

# suite(NAME [STATIC] SOURCES pattern... [ARGUMENTS ...]), with paths from the repository's root.
function(suite name)
  cmake_parse_arguments(PARSE_ARGV 1 suite STATIC "" "SOURCES;ARGUMENTS")
  list(TRANSFORM suite_SOURCES PREPEND "${root}/")
  file(GLOB sources ${suite_SOURCES})
  list(REMOVE_ITEM sources "${root}/tests/c/hosts.c")
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE $<IF:$<BOOL:${suite_STATIC}>,composimplex::static,composimplex::composimplex>)
  add_test(NAME ${name} COMMAND ${name} ${suite_ARGUMENTS} WORKING_DIRECTORY "${root}")
endfunction()

suite(c_shared SOURCES tests/c/*.c tests/windows/hosts.c)
suite(c_static STATIC SOURCES tests/c/*.c tests/windows/hosts.c)
suite(cpp SOURCES bindings/cpp/tests/*.cpp tests/windows/macros.cpp ARGUMENTS tests/vectors/vectors.txt)
suite(bits SOURCES tests/bits/*.c ARGUMENTS data/smollm2.f32 tests/bits/hashes.txt)
suite(client_1_0 SOURCES tests/abi/1.0/client.c tests/abi/layout.c)
suite(client_1_1 SOURCES tests/abi/1.1/client.c)
suite(client_1_2 SOURCES tests/abi/1.2/client.c)

# It must not link the DLL, which could then never unload.
add_executable(unload "${root}/tests/windows/unload.c")
target_include_directories(unload PRIVATE "${root}/include")
add_test(NAME unload COMMAND unload)
