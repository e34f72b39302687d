#include <wick/models/pretrained.hpp>
#include <wick/tests/data/samples.hpp>

namespace wick::test {
namespace {

TEST_CASE("class names are found wherever timm or transformers puts them") {
  const Scratch scratch;
  const auto config = [&](const std::string& fields) {
    return scratch.write("config.json", R"({"architecture": "resnet18", )" + fields + "}");
  };
  for (const char* fields : {
           R"("label_names": ["b", "a"])",
           R"("labels": ["b", "a"])",
           R"("labels": {"1": "a", "0": "b"})",
           R"("id2label": {"0": "b", "1": "a"})",
           R"("pretrained_cfg": {"label_names": ["b", "a"]})",
           R"("pretrained_cfg": {"labels": ["b", "a"]})",
           R"("label_names": null, "pretrained_cfg": {"label_names": ["b", "a"]})",
           R"("label_names": ["b", "a"], "pretrained_cfg": {"label_names": ["old", "names"]})",
       }) {
    INFO(fields);
    CHECK(read_class_names(config(fields)) == std::vector<std::string>{"b", "a"});
    CHECK(read_model_config(config(fields)).at("classes") == R"(["b","a"])");
  }
  CHECK_ERROR("class 1 has no name", read_class_names(config(R"("labels": {"0": "a", "2": "c"})")));
}

}  // namespace
}  // namespace wick::test
