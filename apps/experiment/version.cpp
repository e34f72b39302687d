#include <wick/apps/experiment/machine.hpp>

// Each commit changes the version, so it is compiled apart from the rest.
std::string wick::apps::version() { return WICK_VERSION; }
