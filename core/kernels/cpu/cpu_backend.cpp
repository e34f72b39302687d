#include <wick/core/kernels/cpu/cpu_backend.hpp>
