# Only these files see Eigen and the processor's vector instructions. They are optimised in every
# build type, since packet code that is not inlined runs a hundred times slower.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(wick_cpu OBJECT ${sources})
target_include_directories(wick_cpu PRIVATE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(wick_cpu PRIVATE wick_eigen wick_fmt wick_openmp)
target_compile_definitions(wick_cpu PRIVATE EIGEN_DONT_PARALLELIZE)
target_compile_options(wick_cpu PRIVATE -O2 -march=${WICK_ARCH})
target_sources(wick PRIVATE $<TARGET_OBJECTS:wick_cpu>)
