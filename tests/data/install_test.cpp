#include <wick/tests/data/samples.hpp>

namespace wick::test {
namespace {

TEST_CASE("third_party/install removes no package, and takes any flavour of libcurl") {
  // Stand-ins for a system that has only libcurl's GnuTLS flavour.
  const Scratch scratch;
  for (const auto& [name, script] :
       Files{{"dpkg-query", "case libcurl4-gnutls-dev in $4) echo 'installed ' ;; esac"},
             {"sudo", "exec \"$@\""},
             {"apt-get", "echo \"$@\""}}) {
    fs::permissions(scratch.write(name, "#!/bin/sh\n" + script + "\n"), fs::perms::owner_all);
  }
  const std::string line = fmt::format("PATH='{}':$PATH '{}/../../third_party/install' >'{}'",
                                       scratch / "", WICK_FIXTURES, scratch / "said");
  REQUIRE(std::system(line.c_str()) == 0);  // NOLINT(bugprone-command-processor)
  const std::string said = contents_of(scratch / "said");
  CHECK(contains(said, "install --no-remove"));
  CHECK(contains(said, "libcsv-dev"));
  CHECK(!contains(said, "libcurl"));
}

}  // namespace
}  // namespace wick::test
