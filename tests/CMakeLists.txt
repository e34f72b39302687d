add_library(wick_test_main OBJECT main.cpp)
target_link_libraries(wick_test_main PUBLIC wick wick_doctest wick_fmt wick_json)
target_compile_definitions(wick_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS
                           WICK_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
# Tests spend their time in the library, and compile three times as fast unoptimised.
target_compile_options(wick_test_main PUBLIC -O0)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22)
  target_compile_options(wick_test_main PUBLIC -Wno-c2y-extensions)  # doctest's __COUNTER__
endif()

# A test that hangs must fail. Each folder that adds tests ends by calling this.
set(WICK_TEST_SECONDS 900 CACHE STRING "The time limit of each test")
function(wick_limit_test_times)
  get_directory_property(tests TESTS)
  set_tests_properties(${tests} PROPERTIES TIMEOUT ${WICK_TEST_SECONDS})
endfunction()

# One program, <name>_tests, from the sources in `folder`. Further arguments are linked into it.
function(wick_add_tests name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    add_executable(${name}_tests ${sources})
    target_link_libraries(${name}_tests PRIVATE wick_test_main ${ARGN})
    wick_compile_by_folder(${name}_tests)
    add_test(NAME ${name} COMMAND ${name}_tests)
  endif()
endfunction()

# The same, and run a second time on the naive kernels.
function(wick_add_tests_on_both_kernels name folder)
  wick_add_tests(${name} ${folder} ${ARGN})
  add_test(NAME ${name}_reference COMMAND ${name}_tests --kernels=reference)
endfunction()

wick_add_tests(formula core/formula)

if(WICK_APPS)
  wick_add_tests(report apps/report wick_apps)
endif()

wick_add_tests(kernels core/kernels)

wick_add_tests_on_both_kernels(core core)
wick_add_tests_on_both_kernels(ops core/ops)
wick_add_tests_on_both_kernels(layers layers)
wick_add_tests_on_both_kernels(inspect layers/inspect)
wick_add_tests_on_both_kernels(optim optim)
wick_add_tests_on_both_kernels(models models)
wick_add_tests_on_both_kernels(loader data/loader)
if(WICK_APPS)
  wick_add_tests_on_both_kernels(gradcheck apps/gradcheck wick_apps)
  add_test(NAME example_own_module COMMAND own_module)
  add_test(NAME example_transformer COMMAND transformer ${PROJECT_SOURCE_DIR}/README.md 2)
endif()

if(WICK_APPS)
  add_subdirectory(lessons)
endif()

wick_add_tests(data data wick_archive)
if(WICK_APPS)
  wick_add_tests(data_commands data/commands wick_apps wick_archive wick_crypto)
  wick_add_tests(training_commands apps wick_apps wick_archive)
  wick_add_tests(search apps/search wick_apps)
  wick_add_tests(cluster apps/cluster wick_apps)
  add_library(no_flock MODULE apps/no_flock/no_flock.cpp)
  target_compile_definitions(cluster_tests PRIVATE WICK_NO_FLOCK="$<TARGET_FILE:no_flock>")
  add_dependencies(cluster_tests no_flock)
  if(WICK_MPI)
    target_compile_definitions(cluster_tests PRIVATE WICK_MPIEXEC="${MPIEXEC_EXECUTABLE}")
  endif()
  foreach(tests data_commands_tests training_commands_tests search_tests cluster_tests)
    target_compile_definitions(${tests} PRIVATE WICK_PROGRAM="$<TARGET_FILE:wick_program>")
    add_dependencies(${tests} wick_program)
  endforeach()
endif()

if(WICK_APPS)
  set_tests_properties(search training_commands PROPERTIES COST 100)  # the longest start first
endif()

# export/check.py runs this.
if(WICK_APPS)
  add_executable(export_modules export/modules.cpp)
  target_link_libraries(export_modules PRIVATE wick_apps)
  target_compile_options(export_modules PRIVATE -O0)
endif()

# package/run builds these. The target only tells clang-tidy and editors how.
file(GLOB sources CONFIGURE_DEPENDS package/user/*.cpp)
add_library(package_user OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(package_user PRIVATE package/user)
target_link_libraries(package_user PRIVATE wick)

if(WICK_CUDA)
  add_subdirectory(cuda)
endif()

wick_limit_test_times()
