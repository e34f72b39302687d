#include <wick/apps/experiment/json.hpp>
#include <wick/tests/data/samples.hpp>

namespace wick::test {
namespace {

TEST_CASE("deep JSON is refused, and brackets in its strings do not count") {
  const auto nested = [](int depth, const std::string& inner) {
    return std::string(depth, '[') + inner + std::string(depth, ']');
  };
  const std::string brackets = R"(\")" + std::string(100, '[');
  CHECK(apps::parse_json(nested(64, '"' + brackets + '"')).size() == 1);
  CHECK_ERROR("nested more than 64", apps::parse_json(nested(65, "1")));
  CHECK_ERROR("nested more than 64", apps::parse_json(nested(1, R"("\\",)" + nested(64, "1"))));
}

}  // namespace
}  // namespace wick::test
