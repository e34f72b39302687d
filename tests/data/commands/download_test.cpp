#include <wick/apps/cli/download.hpp>
#include <wick/tests/data/commands/run_wick.hpp>

#ifndef WICK_HEADER_ONLY_DEPENDENCIES

#include <array>
#include <optional>
#include <thread>

#include <arpa/inet.h>
#include <openssl/sha.h>
#include <sys/socket.h>
#include <unistd.h>

#include <wick/core/support/files.hpp>
#include <wick/core/support/stopwatch.hpp>
#include <wick/tests/apps/program.hpp>

namespace wick::test {
namespace {

// Gives each connection on loopback the next of `responses`.
class Server {
 public:
  explicit Server(std::vector<std::string> responses) {
    // A proxy that the machine has set must not see these requests, nor they its token.
    for (const char* name : {"http_proxy", "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY",
                             "HF_TOKEN", "HF_HUB_OFFLINE"}) {
      unsetenv(name);
    }
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    REQUIRE(bind(socket_, generic, size) == 0);
    REQUIRE(listen(socket_, 4) == 0);
    REQUIRE(getsockname(socket_, generic, &size) == 0);
    url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::thread([this, responses = std::move(responses)] {
      for (const std::string& response : responses) answer(response);
    });
  }
  ~Server() {
    finish();
    close(socket_);
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  const std::string& url() const { return url_; }

  // Stops, and gives the first line of each request, with its range and its token.
  const std::vector<std::string>& finish() {
    shutdown(socket_, SHUT_RDWR);
    if (thread_.joinable()) thread_.join();
    return requests_;
  }

 private:
  void answer(const std::string& response) {
    const int client = accept(socket_, nullptr, nullptr);
    if (client < 0) return;
    std::string request;
    for (char c = 0; !request.ends_with("\r\n\r\n") && read(client, &c, 1) == 1;) request += c;
    requests_.push_back(request.substr(0, request.find(" HTTP")));
    if (const size_t at = request.find("Range: bytes="); at != std::string::npos) {
      requests_.back() += " from " + std::to_string(std::stoi(request.substr(at + 13)));
    }
    if (const size_t at = request.find("Bearer "); at != std::string::npos) {
      requests_.back() += " with " + request.substr(at + 7, request.find('\r', at) - at - 7);
    }
    send(client, response.data(), response.size(), MSG_NOSIGNAL);
    close(client);
  }

  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  std::string url_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

std::string ok(const std::string& body) {
  return fmt::format("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{}", body.size(), body);
}

using Requests = std::vector<std::string>;

// The sum of "abc" is the first example in the SHA-256 standard.
const std::string sum_of_abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const std::string cut_after_a = "HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\na";
const std::string busy = "HTTP/1.0 503 Service Unavailable\r\n\r\n";
constexpr apps::Retries twice{.attempts = 2, .first_wait = 0};

// The file's last `size` bytes are promised, and `body` is sent.
std::string rest(int size, const std::string& body) {
  return fmt::format(
      "HTTP/1.1 206 Partial Content\r\nContent-Range: bytes {}-2/3\r\nContent-Length: {}\r\n\r\n{}",
      3 - size, size, body);
}

data::PublishedData two_files(const Server& server) {
  return {"set", "set", server.url(), {{"one", 3, sum_of_abc}, {"two", 3, sum_of_abc}}};
}

TEST_CASE("a download is unpacked into place, or repairs what is there") {
  const std::string archive = pack(cifar10_files("inner/"));
  std::array<unsigned char, SHA256_DIGEST_LENGTH> sum{};
  SHA256(reinterpret_cast<const unsigned char*>(archive.data()), archive.size(), sum.data());
  const Server server({ok(archive), ok(archive)});
  const data::PublishedData published{
      "set",
      "set",
      server.url(),
      {{"set.tar.gz", std::ssize(archive), fmt::format("{:02x}", fmt::join(sum, ""))}}};

  const Scratch scratch;
  apps::download(published, scratch / "cache/set");
  CHECK(std::ranges::distance(fs::recursive_directory_iterator(scratch / "cache")) == 1 + 6 + 1);
  scratch.write_all("cache/set", {{"data_batch_2.bin", "cut"}, {"mine.txt", "kept"}});
  apps::download(published, scratch / "cache/set");
  CHECK(contents_of(scratch / "cache/set/data_batch_2.bin") == cifar_record(2));
  CHECK(contents_of(scratch / "cache/set/mine.txt") == "kept");
}

TEST_CASE("a download replaces and removes nothing of the user's") {
  const Server server({ok("abc"), ok("abc")});
  const Scratch scratch;
  scratch.write_all("set", {{"one", "a"}, {"two", "mine"}});
  scratch.write("set.download/one", "mine too");
  CHECK_ERROR("set/two differs", apps::download(two_files(server), scratch / "set"));
  CHECK(contents_of(scratch / "set/one") == "a");
  CHECK(contents_of(scratch / "set/two") == "mine");

  fs::remove(scratch / "set/two");
  apps::download(two_files(server), scratch / "set");
  CHECK(contents_of(scratch / "set/one") == "abc");
  CHECK(contents_of(scratch / "set.download/one") == "mine too");
}

TEST_CASE("a download follows a redirect") {
  Server server({"HTTP/1.0 302 Found\r\nLocation: /moved\r\n\r\n", ok("abc"), ok("abc")});
  const Scratch scratch;
  apps::download(two_files(server), scratch / "set");
  CHECK(contents_of(scratch / "set/one") == "abc");
  CHECK(server.finish() == std::vector<std::string>{"GET /one", "GET /moved", "GET /two"});
}

TEST_CASE("a download goes through the proxy that the environment names") {
  Server origin({});
  Server proxy({ok("abc"), ok("abc")});
  setenv("http_proxy", proxy.url().c_str(), 1);
  const Scratch scratch;
  apps::download(two_files(origin), scratch / "set");
  unsetenv("http_proxy");
  CHECK(proxy.finish().at(0) == "GET " + origin.url() + "/one");
}

TEST_CASE("a download outlasts cuts, a busy server and one that ignores ranges") {
  const std::vector<std::pair<Requests, Requests>> cases{
      {{cut_after_a, rest(2, "b"), rest(1, "c")}, {"GET /f", "GET /f from 1", "GET /f from 2"}},
      {{busy, ok("abc")}, {"GET /f", "GET /f"}},
      {{cut_after_a, ok("abc"), ok("abc")}, {"GET /f", "GET /f from 1", "GET /f"}},
      {{cut_after_a, "HTTP/1.0 416 No\r\n\r\n", ok("abc")}, {"GET /f", "GET /f from 1", "GET /f"}}};
  for (const auto& [responses, requests] : cases) {
    for (const bool known : {true, false}) {
      Server server(responses);
      const Scratch scratch;
      apps::download_file({server.url() + "/f", known ? 3 : 0, known ? sum_of_abc : ""},
                          scratch / "f", twice);
      CHECK(contents_of(scratch / "f") == "abc");
      CHECK(!fs::exists(scratch / "f.part"));
      CHECK(server.finish() == requests);
    }
  }
}

TEST_CASE("a download that gave up goes on where it stopped") {
  Server server({ok("abc"), "HTTP/1.0 200 OK\r\n\r\nab", busy, rest(1, "c")});
  const Scratch scratch;
  CHECK_THROWS_WITH(apps::download(two_files(server), scratch / "set", twice),
                    doctest::Contains("503\nThe first 2 bytes are kept"));
  CHECK(!fs::exists(scratch / "set"));
  apps::download(two_files(server), scratch / "set", twice);
  CHECK(contents_of(scratch / "set/two") == "abc");
  CHECK(!fs::exists(scratch / "set.wick-download"));
  CHECK(server.finish() == Requests{"GET /one", "GET /two", "GET /two from 2", "GET /two from 2"});
}

TEST_CASE("an old part that is wrong, or cannot be checked, is fetched again") {
  Server server({rest(1, "c"), ok("abc"), ok("new")});
  const Scratch scratch;
  scratch.write("f.part", "xx");
  apps::download_file({server.url() + "/f", 3, sum_of_abc}, scratch / "f", twice);
  CHECK(contents_of(scratch / "f") == "abc");
  scratch.write("f.part", "xx");
  apps::download_file({server.url() + "/f"}, scratch / "f", twice);
  CHECK(contents_of(scratch / "f") == "new");
  CHECK(server.finish() == Requests{"GET /f from 2", "GET /f", "GET /f"});
}

TEST_CASE("a wrong file is named as such at once, and nothing of it is kept") {
  const Files cases{{ok("ab"), "it has 2 bytes, and should have 3"},
                    {ok("abd"), "checksum is wrong"},
                    {ok("abcd"), "longer than the 3 bytes"},
                    {"HTTP/1.0 404 Not Found\r\n\r\n", "404"}};
  for (const auto& [response, cause] : cases) {
    const Server server({response, ok("abc"), ok("abc")});
    const Scratch scratch;
    CHECK_THROWS_WITH(apps::download(two_files(server), scratch / "set", twice),
                      doctest::Contains(cause.c_str()));
    CHECK(fs::is_empty(scratch / ""));
  }
}

TEST_CASE("wick data get asks a mirror for the publisher's file, and checks it") {
  Server mirror({ok("not CIFAR"), ok("not CIFAR")});
  const Scratch scratch;
  const std::string get = "data get cifar10 --mirror " + mirror.url() + "/sets/";
  const Outcome wrong = run_wick(scratch, get);
  CHECK(wrong.status == 1);
  CHECK(contains(wrong.err, "it has 9 bytes, and should have 170052171"));
  CHECK(fs::is_empty(scratch / "cache"));

  // A copy with too few images is not taken for the data set.
  scratch.write_all("cache/cifar-10-batches-bin", cifar10_files());
  CHECK(contains(run_wick(scratch, get).err, "has 5 training and 10 test images"));
  CHECK(mirror.finish() == Requests(2, "GET /sets/cifar-10-binary.tar.gz"));
}

const std::string resnet18_config = ok(R"({"architecture": "resnet18"})");

std::string answer(int status, const std::string& headers = "") {
  return fmt::format("HTTP/1.0 {} Status\r\n{}\r\n", status, headers);
}
std::string moved(const std::string& to) { return answer(307, "Location: " + to + "\r\n"); }

// How the hub sends a request for "abc" on to its storage.
std::string linked(const std::string& to) {
  return answer(302, fmt::format("Location: {}\r\nX-Linked-ETag: \"{}\"\r\nX-Linked-Size: 3\r\n",
                                 to, sum_of_abc));
}

TEST_CASE("the hub's checksum is found behind redirects and failures, or nothing is fetched") {
  const std::string own_etag = answer(200, "ETag: W/\"" + sum_of_abc + "\"\r\n");
  const Server other({linked("/store"), own_etag});
  const std::vector<std::pair<Requests, std::string>> cases{
      {{moved("/renamed"), moved("again"), linked("/store")}, sum_of_abc},
      {{busy, linked("/store")}, sum_of_abc},
      {{"", moved("/renamed"), own_etag}, sum_of_abc},
      {{moved(other.url() + "/hub")}, sum_of_abc},
      {{moved(other.url() + "/storage")}, ""}};
  for (const auto& [responses, sum] : cases) {
    Server hub(responses);
    CHECK(apps::ask_about({hub.url() + "/f"}, twice).sha256 == sum);
    CHECK(hub.finish().size() == responses.size());
  }
  const Server hub({busy, busy});
  CHECK_THROWS_WITH(apps::ask_about({hub.url() + "/f"}, twice),
                    doctest::Contains("cannot get the checksum"));
}

TEST_CASE("a download waits as long as the server asks, or says that it is too long") {
  const Server server({answer(429, "RateLimit: \"resolvers\";r=0;t=0\r\n"), ok("abc"),
                       answer(429, "RateLimit: \"resolvers\"; r=0; t=7199\r\n"),
                       answer(503, "Retry-After: 7200\r\n")});
  const Scratch scratch;
  const Stopwatch waited;
  apps::download_file({server.url() + "/f"}, scratch / "f", twice);
  CHECK(waited.seconds() >= 1);
  for (int time = 0; time < 2; ++time) {
    CHECK_THROWS_WITH(apps::download_file({server.url() + "/g"}, scratch / "g", twice),
                      doctest::Contains("a pause of 2h"));
  }
}

TEST_CASE("the token goes to the hub alone, and a refusal from storage is not a wrong name") {
  Server storage({answer(403)});
  const std::string stored = linked(storage.url() + "/blob?signature");
  Server hub({moved("/new"), resnet18_config, stored, stored});
  const Scratch scratch;
  setenv("HF_ENDPOINT", hub.url().c_str(), 1);
  setenv("HF_TOKEN", " secret\r\n", 1);
  const Outcome outcome = run_wick(scratch, "predict --weights hf:me/net x");
  unsetenv("HF_TOKEN");
  CHECK(outcome.status == 1);
  CHECK_MESSAGE(contains(outcome.err, "403, at " + storage.url()), outcome.err);
  for (const char* word : {"name", "secret", "signature"}) CHECK(!contains(outcome.err, word));
  CHECK(hub.finish().size() == 4);
  for (const std::string& request : hub.finish()) CHECK(request.ends_with(" with secret"));
  CHECK(storage.finish() == Requests{"GET /blob?signature"});
}

TEST_CASE("offline, the hub is not asked") {
  Server hub({resnet18_config});
  const Scratch scratch;
  setenv("HF_ENDPOINT", hub.url().c_str(), 1);
  const auto error = [&](const char* offline) {
    setenv("HF_HUB_OFFLINE", offline, 1);
    return run_wick(scratch, "predict --weights hf:me/net x").err;
  };
  CHECK(contains(error("1"), "HF_HUB_OFFLINE forbids"));
  scratch.write("cache/models/me/net/config.json", R"({"architecture": "resnet18"})");
  CHECK(contains(error("True"), "has no model.safetensors"));
  scratch.write("cache/models/me/net/model.safetensors", "abc");
  CHECK(!contains(error("1"), "HF_HUB_OFFLINE"));
  unsetenv("HF_HUB_OFFLINE");
  CHECK(hub.finish().empty());
}

TEST_CASE("a second process waits for a download, and does not repeat it") {
  Server hub({resnet18_config});
  const Workplace place;
  place.write("cache/models/me/net/other", "");
  std::optional<FileLock> first(place / "cache/models/me/net/config.json.wick-lock");
  Process second =
      place.start("predict --weights hf:me/net x", "WICK_DATA=cache HF_ENDPOINT=" + hub.url());
  REQUIRE(second.wait_for("Waiting for another wick"));
  place.write("cache/models/me/net/config.json", R"({"architecture": "the first's"})");
  first.reset();
  CHECK(contains(second.finish().err, "its architecture is the first's"));
  CHECK(hub.finish().empty());
}

TEST_CASE("a model from the hub is downloaded once, and goes on from a part") {
  Server hub({resnet18_config, linked("/store"), rest(2, "bc")});
  const Scratch scratch;
  scratch.write("cache/models/me/net/model.safetensors.part", "a");
  setenv("HF_ENDPOINT", (hub.url() + "/").c_str(), 1);
  for (int time = 0; time < 2; ++time) {
    CHECK(contains(run_wick(scratch, "predict --weights hf:me/net x").err,
                   "me/net/model.safetensors"));
  }
  CHECK(contents_of(scratch / "cache/models/me/net/model.safetensors") == "abc");
  CHECK(hub.finish() == Requests{"GET /me/net/resolve/main/config.json",
                                 "HEAD /me/net/resolve/main/model.safetensors",
                                 "GET /me/net/resolve/main/model.safetensors from 1"});
}

TEST_CASE("GPT-2 comes with its tokenizer, in one file or in two") {
  const auto file = [](const std::string& name) {
    return ok(contents_of(WICK_FIXTURES "/gpt2/" + name));
  };
  const auto model = apps::parse_json(contents_of(WICK_FIXTURES "/gpt2/tokenizer.json"))["model"];
  const std::string weights = file("model.safetensors");
  const std::string missing = "HTTP/1.0 404 Not Found\r\n\r\n";
  for (const std::vector<std::string>& responses :
       {std::vector{file("config.json"), file("tokenizer.json"), weights, weights},
        std::vector{file("config.json"), missing, ok(model["vocab"].dump()),
                    ok("#version: 0.2\r\nt h\r\nth e\r\n"), weights, weights}}) {
    Server hub(responses);
    const Scratch scratch;
    setenv("HF_ENDPOINT", hub.url().c_str(), 1);
    for (int time = 0; time < 2; ++time) {
      const Outcome outcome =
          run_wick(scratch, "generate --weights hf:me/net 'the<|endoftext|>' --tokens 1 --json");
      CHECK(outcome.json()["prompt_tokens"] == apps::Json{259, 265});
    }
    CHECK(hub.finish().size() == responses.size());
  }
}

TEST_CASE("a corpus is downloaded by name, and one in a zip is unpacked") {
  const Scratch scratch;
  CHECK(contains(run_wick(scratch, "data info shakespeare").err, "wick data get shakespeare"));
  const Server wrong({ok(std::string(1'115'394, 'a'))});
  CHECK(contains(run_wick(scratch, "data get shakespeare --mirror " + wrong.url()).err,
                 "checksum is wrong"));

  const std::string archive = pack({{"words", "abc"}}, ARCHIVE_FORMAT_ZIP);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> sum{};
  SHA256(reinterpret_cast<const unsigned char*>(archive.data()), archive.size(), sum.data());
  const Server server({ok(archive)});
  apps::download({"set",
                  "set",
                  server.url(),
                  {{"set.zip", std::ssize(archive), fmt::format("{:02x}", fmt::join(sum, ""))}}},
                 scratch / "set");
  CHECK(contents_of(scratch / "set/words") == "abc");
}

TEST_CASE("a page that came in place of the weights is not kept") {
  const Server hub({resnet18_config, ok("<html>"), ok("<html>")});
  const Scratch scratch;
  setenv("HF_ENDPOINT", hub.url().c_str(), 1);
  CHECK(contains(run_wick(scratch, "predict --weights hf:me/net x").err, "cannot use hf:me/net"));
  CHECK(!fs::exists(scratch / "cache/models/me/net/model.safetensors"));
  CHECK(contains(run_wick(scratch, "predict --weights me/net x").err, "write hf:me/net"));
}

TEST_CASE("a model that the hub lacks, or that wick lacks, is refused before its weights come") {
  const Files cases{
      {"HTTP/1.0 401 Unauthorized\r\n\r\n", "hf:me/net is not a public model"},
      {"HTTP/1.0 404 Not Found\r\n\r\n", "hf:me/net is not a public model"},
      {answer(401, "X-Error-Code: GatedRepo\r\n"), "hf:me/net is gated"},
      {answer(403, "X-Error-Code: GatedRepo\r\n"), "hf:me/net is gated"},
      {ok(R"({"architecture": "resnet18d"})"), "its architecture is resnet18d"},
      {ok(R"({"architectures": ["ViTModel"]})"), "its architecture is ViTModel"},
      {ok(R"({"architecture": "resnet18", "model_args": {"act_layer": "gelu"}})"), "alters"},
      {ok(R"({"architectures": ["LlamaForCausalLM"]})"), "its architecture is LlamaForCausalLM"},
      {ok(R"({"model_type": "gpt2", "tie_word_embeddings": false})"), "tie_word_embeddings"},
      {ok(R"({"model_type": "gpt2", "n_head": 0})"), "heads"},
      {ok("<html>"), "config.json"}};
  for (const auto& [response, cause] : cases) {
    Server hub({response, ok("weights")});
    const Scratch scratch;
    setenv("HF_ENDPOINT", hub.url().c_str(), 1);
    const Outcome outcome = run_wick(scratch, "train --init hf:me/net");
    CHECK(outcome.status == 2);
    CHECK_MESSAGE(contains(outcome.err, cause), outcome.err);
    CHECK(fs::is_empty(scratch / "cache/models/me/net"));
    for (const std::string name : {"net", "../net", "me/", "me/a?b", "me/.."}) {
      CHECK(contains(run_wick(scratch, "train --init 'hf:" + name + "'").err, "hf:OWNER/NAME"));
    }
    CHECK(hub.finish().size() == 1);
  }
}

}  // namespace
}  // namespace wick::test

#else

TEST_CASE("a build without libcurl says so, and gives the addresses") {
  CHECK_ERROR("cifar-10-binary.tar.gz", wick::apps::download(wick::data::catalog()[0], "unused"));
}

#endif
