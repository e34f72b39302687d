# The commands spend their time in the library, and compile twice as fast unoptimised.
add_compile_options(-O0)

# The commands are a library, so that tests can link them.
file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX "/(examples|lessons)/[^/]*$")
add_library(wick_apps STATIC ${sources})
target_link_libraries(wick_apps PUBLIC wick wick_fmt wick_json PRIVATE wick_cli11 wick_eigen)
target_link_libraries(wick_apps PRIVATE wick_crypto wick_curl wick_mpi wick_stb)
set_source_files_properties(common/machine.cpp PROPERTIES
                            COMPILE_DEFINITIONS WICK_VERSION="${PROJECT_VERSION}")
wick_compile_by_folder(wick_apps)
# These two are the slowest to compile, and seldom change.
set_source_files_properties(common/command.cpp common/json.cpp PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(wick_program main.cpp)
target_link_libraries(wick_program PRIVATE wick_apps)
set_target_properties(wick_program PROPERTIES OUTPUT_NAME wick
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(own_module examples/own_module.cpp)
target_link_libraries(own_module PRIVATE wick::wick)

add_subdirectory(lessons)
