#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

// One request, with its redirects. libcurl reads the proxy settings from the environment, and does
// not take the token along to another host.

namespace wick::apps::http {

enum class Ending { whole, no_answer, cut, busy, refuses_range, failed };

struct Response {
  Ending ending = Ending::whole;
  long status = 0;
  std::map<std::string, std::string> headers;  // in small letters, without spaces and quotes
  bool was_sent_elsewhere = false;             // by a redirect to another host
  double seconds_to_wait = 0;
  std::string reason;

  std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
};

// Takes the next piece of the body, and returns whether to go on.
using Receiver = std::function<bool(std::string_view)>;

// GET from byte `start` on, or without a receiver HEAD. The hub describes a large file as it
// redirects to its storage, so HEAD ends there.
Response request(const std::string& url, const std::string& token, int64_t start = 0,
                 const Receiver& receive = {});

}  // namespace wick::apps::http
