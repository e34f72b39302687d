# Only these files see Eigen and the processor's vector instructions. They are optimised in every
# build type, since packet code that is not inlined runs a hundred times slower.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
function(wick_add_cpu_kernels target arch)
  add_library(${target} OBJECT ${sources})
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/include)
  target_link_libraries(${target} PRIVATE wick_eigen wick_fmt)
  target_compile_definitions(${target} PRIVATE EIGEN_DONT_PARALLELIZE)
  target_compile_options(${target} PRIVATE -O2 -march=${arch} -ffp-contract=fast -fno-math-errno
                         -fopenmp-simd)
  # Results keep their IEEE values, and no -ffast-math is used. GCC must be asked to vectorise loops
  # of unknown length, and it warns about its own AVX-512 header and about packets in templates.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_compile_options(${target} PRIVATE -fvect-cost-model=dynamic -Wno-ignored-attributes
                           -Wno-uninitialized -Wno-maybe-uninitialized)
  else()
    # Eigen's assertions keep for_each_element from being vectorised, which Clang would warn about.
    target_compile_options(${target} PRIVATE $<$<CONFIG:Debug>:-Wno-pass-failed>)
  endif()
endfunction()

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC otherwise spills a register tile's operands with AVX-512, which costs a quarter of its rate.
  set_source_files_properties(product.cpp PROPERTIES COMPILE_OPTIONS -fira-region=one)
  # Weaving independent packets together is off by default on x86. It slows the other kernels.
  set_source_files_properties(interpreter.cpp PROPERTIES
                              COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure")
  # Without AVX-512's masks, a loop that chooses between two results is otherwise left scalar.
  set_source_files_properties(normal.cpp training.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
endif()

wick_add_cpu_kernels(wick_cpu ${WICK_ARCH})
target_sources(wick PRIVATE $<TARGET_OBJECTS:wick_cpu>)
if(WICK_AVX512_ARCH)  # for the second program of a wheel
  wick_add_cpu_kernels(wick_cpu_avx512 ${WICK_AVX512_ARCH})
endif()
