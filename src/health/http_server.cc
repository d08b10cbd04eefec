#include "health/http_server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/text.h"

namespace walpost::health {
namespace {

constexpr unsigned kMostConnections = 64;
constexpr size_t kBytesPerConnection = 16384;
constexpr unsigned kIdleSeconds = 10;

absl::StatusOr<int> Listen(const std::string& address) {
  const size_t colon = address.rfind(':');
  const std::string port = address.substr(colon + 1);
  std::string host = colon == std::string::npos ? "127.0.0.1" : address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto refused = [&](const std::string& why) {
    return ConfigError("cannot listen on %s: %s", Quoted(address), why)
        .Hint("Set http.listen to a free address of this machine, such as 127.0.0.1:9464.");
  };
  if (int number = 0; !absl::SimpleAtoi(port, &number) || number < 1 || number > 65535)
    return refused("it does not end in a port number");

  const addrinfo wanted{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (const int code =
          getaddrinfo(host.empty() ? nullptr : host.c_str(), port.c_str(), &wanted, &list)) {
    return refused(gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> found(list, freeaddrinfo);
  const int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const int on = 1;
  if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
      bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0) {
    return fd;
  }
  const std::string why = std::generic_category().message(errno);
  if (fd >= 0) close(fd);
  return refused(why);
}

}  // namespace

struct HttpServer::Callbacks {
  // Answering at the first call means that no request body is ever read.
  static MHD_Result Answer(void* server, MHD_Connection* connection, const char* path,
                           const char* method, const char* /*version*/, const char* /*body*/,
                           size_t* /*body_size*/, void** /*state*/) noexcept {
    HttpResponse response{
        MHD_HTTP_METHOD_NOT_ALLOWED, "application/json",
        R"({"error_code":405,"message":"walpost's HTTP interface is read-only"})"};
    if (std::string_view(method) == "GET" || std::string_view(method) == "HEAD") {
      HttpRequest request{path};
      MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, AddParameter, &request);
      response = static_cast<HttpServer*>(server)->handler_(request);
    }
    const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> reply(
        MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                        MHD_RESPMEM_MUST_COPY),
        MHD_destroy_response);
    if (reply == nullptr) return MHD_NO;
    MHD_add_response_header(reply.get(), "Content-Type", response.content_type);
    MHD_add_response_header(reply.get(), "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(reply.get(), "Allow", "GET, HEAD");
    return MHD_queue_response(connection, response.code, reply.get());
  }

  static MHD_Result AddParameter(void* request, MHD_ValueKind /*kind*/, const char* name,
                                 const char* value) noexcept {
    if (value != nullptr && std::string_view(name) == "expand")
      static_cast<HttpRequest*>(request)->expand.emplace_back(value);
    return MHD_YES;
  }

  // Clients that dawdle must not crowd out a liveness probe, so the oldest gives way to the newest.
  static void Track(void* server, MHD_Connection* connection, void** /*state*/,
                    MHD_ConnectionNotificationCode change) noexcept {
    std::deque<int>& sockets = static_cast<HttpServer*>(server)->sockets_;
    const int fd =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
      std::erase(sockets, fd);
      return;
    }
    sockets.push_back(fd);
    if (sockets.size() <= kMostConnections) return;
    shutdown(sockets.front(), SHUT_RDWR);
    sockets.pop_front();
  }
};

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const std::string& listen,
                                                              Handler handler) {
  ASSIGN_OR_RETURN(const int fd, Listen(listen));
  std::unique_ptr<HttpServer> server(new HttpServer(std::move(handler)));
  server->daemon_ =
      MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr,
                       Callbacks::Answer, server.get(), MHD_OPTION_LISTEN_SOCKET, fd,  //
                       MHD_OPTION_NOTIFY_CONNECTION, Callbacks::Track, server.get(),   //
                       MHD_OPTION_CONNECTION_LIMIT, 2 * kMostConnections,              //
                       MHD_OPTION_CONNECTION_MEMORY_LIMIT, kBytesPerConnection,        //
                       MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds, MHD_OPTION_END);
  if (server->daemon_ == nullptr) return Failure("could not serve HTTP on %s", Quoted(listen));
  return server;
}

HttpServer::~HttpServer() {
  if (daemon_ != nullptr) MHD_stop_daemon(daemon_);
}

}  // namespace walpost::health
