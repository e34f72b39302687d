# What pip puts in the package beside the Python files.
set(programs wick_program)

# The same program with other kernels. They come before the library, so the linker takes none of
# the library's own.
if(WICK_AVX512_ARCH)
  add_executable(wick-avx512 $<TARGET_OBJECTS:wick> $<TARGET_OBJECTS:wick_cpu_avx512> ../main.cpp)
  target_link_libraries(wick-avx512 PRIVATE wick_apps)
  list(APPEND programs wick-avx512)
endif()

add_custom_target(wick_python DEPENDS ${programs})
set_target_properties(${programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${programs} DESTINATION wick/bin)
