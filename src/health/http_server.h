#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

struct MHD_Daemon;

namespace walpost::health {

struct HttpRequest {
  std::string path;                 // Percent-decoded.
  std::vector<std::string> expand;  // The values of that query parameter, the only one in use.
};

struct HttpResponse {
  unsigned code = 200;
  const char* content_type = "text/plain; charset=utf-8";
  std::string body;
};

// Answers GET and HEAD on a thread of its own, within fixed limits of connections and memory.
class HttpServer {
 public:
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  // `listen` is HOST:PORT, :PORT for every interface, or PORT for loopback.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const std::string& listen,
                                                           Handler handler);
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

 private:
  struct Callbacks;

  explicit HttpServer(Handler handler) : handler_(std::move(handler)) {}

  const Handler handler_;
  std::deque<int> sockets_;  // Oldest first.
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace walpost::health
