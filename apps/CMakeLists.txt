# Builds are told apart by their commit. Git's log of HEAD changes with each one.
set(version ${PROJECT_VERSION})
find_package(Git QUIET)
if(GIT_FOUND AND EXISTS ${PROJECT_SOURCE_DIR}/.git)
  execute_process(COMMAND ${GIT_EXECUTABLE} rev-parse --git-path logs/HEAD --short HEAD
                  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE lines ERROR_QUIET)
  if(lines MATCHES "^([^\n]+)\n([0-9a-f]+)")
    string(APPEND version " (${CMAKE_MATCH_2})")
    cmake_path(ABSOLUTE_PATH CMAKE_MATCH_1 BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE log)
    if(EXISTS ${log})
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${log})
    endif()
  endif()
endif()

# The commands are a library, for tests and for users' own families.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS cli/*.cpp document/*.cpp experiment/*.cpp
     export/*.cpp report/*.cpp)
add_library(wick_apps STATIC ${sources})
add_library(wick::apps ALIAS wick_apps)
set_target_properties(wick_apps PROPERTIES EXPORT_NAME apps)
target_link_libraries(wick_apps PUBLIC wick wick_fmt wick_json PRIVATE wick_boost_math wick_cli11)
target_link_libraries(wick_apps PRIVATE wick_crypto wick_curl wick_mpi wick_protozero wick_stb)
set_source_files_properties(experiment/version.cpp PROPERTIES
                            COMPILE_DEFINITIONS WICK_VERSION="${version}")
wick_compile_by_folder(wick_apps)
# These two are slow to compile, and seldom change.
set_source_files_properties(cli/command.cpp experiment/verdict/statistics.cpp PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON)
if(WICK_RSVG_FOUND AND NOT WICK_HEADER_ONLY_DEPENDENCIES)
  set(rsvg $<IF:$<PLATFORM_ID:Darwin>,${WICK_RSVG_LIBDIR}/librsvg-2.2.dylib,librsvg-2.so.2>)
  list(TRANSFORM WICK_RSVG_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE rsvg_headers)
  set_source_files_properties(document/pdf.cpp PROPERTIES COMPILE_OPTIONS "${rsvg_headers}"
                              COMPILE_DEFINITIONS WICK_RSVG_LIBRARY="${rsvg}")
  target_link_libraries(wick_apps PRIVATE ${CMAKE_DL_LIBS})
endif()

# Training runs in the library, which is optimised. What is left here gains nothing from that, and
# compiles twice as fast without.
add_compile_options(-O0)
target_compile_options(wick_apps PRIVATE -O0)

# Of an inline function, the linker keeps the first copy. That must be the library's optimised one.
add_executable(wick_program $<TARGET_OBJECTS:wick> main.cpp)
target_link_libraries(wick_program PRIVATE wick_apps)
set_target_properties(wick_program PROPERTIES OUTPUT_NAME wick
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

foreach(example autoencoder classifier own_module transformer)
  add_executable(${example} examples/${example}.cpp)
  target_link_libraries(${example} PRIVATE wick::wick)
endforeach()
add_executable(own_family EXCLUDE_FROM_ALL examples/own_family.cpp)  # tests/package/run builds it
target_link_libraries(own_family PRIVATE wick::apps)
add_executable(time_operations EXCLUDE_FROM_ALL bench/operations/time_operations.cpp)
target_link_libraries(time_operations PRIVATE wick::wick)

add_subdirectory(lessons)
