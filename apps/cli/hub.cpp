#include <cstdlib>
#include <filesystem>
#include <sstream>

#include <wick/apps/cli/download.hpp>
#include <wick/apps/cli/hub.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/apps/experiment/json.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/tokenizer.hpp>
#include <wick/models/pretrained.hpp>

namespace wick::apps {
namespace {

namespace fs = std::filesystem;

// As many attempts as the hub's own client makes.
constexpr Retries hub_retries{.attempts = 6};

// The variables are those of the hub's own client, which also ignores spaces around a token.
std::string hub_setting(const char* variable) {
  std::string value;
  if (const char* text = std::getenv(variable)) std::istringstream(text) >> value;
  return value;
}

RemoteFile hub_file(const std::string& source, const std::string& file) {
  const std::string offline = lower_case(hub_setting("HF_HUB_OFFLINE"));
  require(offline != "1" && offline != "on" && offline != "yes" && offline != "true",
          "{} has no {} in {}, and HF_HUB_OFFLINE forbids downloading it.", source, file,
          hub_folder(source).string());
  std::string host = hub_setting("HF_ENDPOINT");
  if (host.empty()) host = "https://huggingface.co";
  while (host.ends_with('/')) host.pop_back();
  return {.url = fmt::format("{}/{}/resolve/main/{}", host, source.substr(3), file),
          .token = hub_setting("HF_TOKEN")};
}

// A file without a checksum must pass `read`, as a proxy may answer with a page of its own.
void fetch_hub_file(const std::string& source, const std::string& file, const auto& read,
                    bool is_optional = false) {
  const fs::path path = hub_folder(source) / file;
  if (fs::exists(path)) return;
  RemoteFile remote = hub_file(source, file);
  try {
    if (file == "model.safetensors") {
      note(fmt::format("Downloading {} to {}", source, path.parent_path().string()));
      remote = ask_about(remote, hub_retries);
    }
    download_file(remote, path);
  } catch (const NotPublished& error) {
    if (is_optional && !error.is_gated) return;
    require(!error.is_gated,
            "{} is gated. Accept its terms on its page, and set HF_TOKEN to your token.\n{}",
            source, error.what());
    fail("{} is not a public model with a {}. Check its name, and {}.\n{}", source, file,
         remote.token.empty() ? "for a private one set HF_TOKEN" : "that HF_TOKEN is valid",
         error.what());
  }
  try {
    if (remote.sha256.empty()) read(path.string());
  } catch (const Error& error) {
    fs::remove(path);
    fail("cannot use {}.\n{}", source, error.what());
  }
}

// Older models have only the two files that tokenizer.json has since joined.
void fetch_tokenizer(const std::string& source) {
  const fs::path folder = hub_folder(source);
  const auto check = [&](const std::string&) { return data::Tokenizer(read_tokenizer(folder)); };
  if (!fs::exists(folder / "merges.txt")) fetch_hub_file(source, "tokenizer.json", check, true);
  if (fs::exists(folder / "tokenizer.json")) return;
  fetch_hub_file(source, "vocab.json", [](const std::string& path) {
    require(Json::accept(read_file(path, 16 << 20)), "its vocab.json is not JSON");
  });
  fetch_hub_file(source, "merges.txt", check);
}

}  // namespace

void fetch_from_hub(const std::string& weights, const std::string& classes) {
  if (is_on_hub(classes)) fetch_hub_file(classes, "config.json", read_class_names);
  if (!is_on_hub(weights)) return;
  fetch_hub_file(weights, "config.json", read_model_config);
  // It is read again, as it may be here for its class names.
  if (read_model_config(hub_folder(weights) / "config.json").contains("tokenizer"))
    fetch_tokenizer(weights);
  fetch_hub_file(weights, "model.safetensors", load_safetensors);
}

}  // namespace wick::apps
