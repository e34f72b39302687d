#pragma once

#include <cstdlib>
#include <string>

#include <sys/wait.h>

#include <wick/apps/experiment/json.hpp>
#include <wick/tests/data/samples.hpp>

namespace wick::test {

struct Outcome {
  int status;
  std::string out, err;

  apps::Json json() const {
    REQUIRE_MESSAGE(status == 0, err);
    return apps::parse_json(out);
  }
};

// Runs the program in `scratch`, with 512 MiB at most. ASan alone reserves more than that.
inline Outcome run_wick(const Scratch& scratch, const std::string& arguments) {
#ifdef __SANITIZE_ADDRESS__
  const std::string cap;
#else
  // Not -v, which would count the code of NVIDIA's libraries too.
  const std::string cap = "ulimit -d 524288 &&";
#endif
  const std::string line =
      fmt::format("cd '{}' && {} WICK_DATA=cache OMP_NUM_THREADS=1 '{}' {} >.out 2>.err",
                  scratch / "", cap, WICK_PROGRAM, arguments);
  const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor)
  return {WEXITSTATUS(status), contents_of(scratch / ".out"), contents_of(scratch / ".err")};
}

}  // namespace wick::test
