#ifndef WICK_HEADER_ONLY_DEPENDENCIES

#include <array>
#include <cstdlib>
#include <exception>
#include <memory>
#include <stdexcept>

#include <curl/curl.h>

#include <wick/apps/cli/http.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>

namespace wick::apps::http {
namespace {

// What libcurl calls back. Taking fewer bytes than were offered ends the request.
struct Exchange {
  const Receiver& receive;
  Response response = {};
  std::exception_ptr failure = nullptr;

  static size_t take_header(char* text, size_t /*always_one*/, size_t count, void* self) {
    Exchange& exchange = *static_cast<Exchange*>(self);
    auto& headers = exchange.response.headers;
    std::string line = lower_case({text, count});
    std::erase_if(line, [](char c) { return c == ' ' || c == '"' || c == '\r' || c == '\n'; });
    if (line.starts_with("http/")) headers.clear();
    const size_t colon = line.find(':');
    headers[line.substr(0, colon)] = line.substr(colon + 1);
    return !exchange.receive && line.empty() && headers.contains("x-linked-etag") ? 0 : count;
  }

  static size_t take_body(char* piece, size_t /*always_one*/, size_t count, void* self) {
    Exchange& exchange = *static_cast<Exchange*>(self);
    try {
      return !exchange.receive || exchange.receive({piece, count}) ? count : 0;
    } catch (...) {
      exchange.failure = std::current_exception();
      return 0;
    }
  }
};

Ending ending_of(CURLcode code, long status) {
  const auto is_any = [&](auto... codes) { return ((code == codes) || ...); };
  if (is_any(CURLE_RANGE_ERROR, CURLE_BAD_DOWNLOAD_RESUME) || status == 416) {
    return Ending::refuses_range;
  }
  if (code == CURLE_OK) return Ending::whole;
  if (status == 408 || status == 429 || status >= 500) return Ending::busy;
  if (is_any(CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT, CURLE_SSL_CONNECT_ERROR,
             CURLE_OPERATION_TIMEDOUT)) {
    return Ending::no_answer;
  }
  const bool is_cut = is_any(CURLE_PARTIAL_FILE, CURLE_RECV_ERROR, CURLE_SEND_ERROR,
                             CURLE_GOT_NOTHING, CURLE_HTTP2, CURLE_HTTP2_STREAM);
  return is_cut ? Ending::cut : Ending::failed;
}

// "https://host:port", without the path, in which an address in storage has its signature.
std::string origin_of(const std::string& url) {
  return lower_case(url.substr(0, url.find_first_of("/?", url.find("://") + 3)));
}

}  // namespace

Response request(const std::string& url, const std::string& token, int64_t start,
                 const Receiver& receive) {
  Exchange exchange{receive};
  std::array<char, CURL_ERROR_SIZE> reason{};
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  if (!curl) throw std::runtime_error("libcurl cannot start");
  const auto set = [&](CURLoption name, auto value) { curl_easy_setopt(curl.get(), name, value); };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_USERAGENT, "wick");
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_CONNECTTIMEOUT, 30L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, 60L);
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, 10L);
  set(CURLOPT_ERRORBUFFER, reason.data());
  set(CURLOPT_HEADERFUNCTION, Exchange::take_header);
  set(CURLOPT_HEADERDATA, &exchange);
  set(CURLOPT_WRITEFUNCTION, Exchange::take_body);
  set(CURLOPT_WRITEDATA, &exchange);
  set(CURLOPT_RESUME_FROM_LARGE, curl_off_t{start});
  set(CURLOPT_NOBODY, receive ? 0L : 1L);
  if (!token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, token.c_str());
  }

  const CURLcode code = curl_easy_perform(curl.get());
  if (exchange.failure) std::rethrow_exception(exchange.failure);
  require(code != CURLE_URL_MALFORMAT && code != CURLE_UNSUPPORTED_PROTOCOL,
          "{} is not an address that wick can download from: {}", url, reason.data());
  Response response = exchange.response;
  const char* last_url = nullptr;
  long redirects = 0;
  curl_off_t retry_after = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &response.status);
  curl_easy_getinfo(curl.get(), CURLINFO_EFFECTIVE_URL, &last_url);
  curl_easy_getinfo(curl.get(), CURLINFO_REDIRECT_COUNT, &redirects);
  curl_easy_getinfo(curl.get(), CURLINFO_RETRY_AFTER, &retry_after);
  response.ending = ending_of(code, response.status);
  response.was_sent_elsewhere = redirects > 0 && origin_of(last_url) != origin_of(url);
  response.reason = reason[0] != 0 ? reason.data() : curl_easy_strerror(code);
  if (response.was_sent_elsewhere) response.reason += ", at " + origin_of(last_url);

  // `RateLimit: "resolvers";r=0;t=55` says that no request is left for 55 seconds, rounded down.
  constexpr std::string_view none_left = ";r=0;t=";
  const std::string limit = response.header("ratelimit");
  const size_t at = limit.find(none_left);
  response.seconds_to_wait = at == std::string::npos
                                 ? static_cast<double>(retry_after)
                                 : std::strtod(&limit[at + none_left.size()], nullptr) + 1;
  return response;
}

}  // namespace wick::apps::http

#endif
