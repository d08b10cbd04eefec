#include "support/network.h"

#include <curl/curl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <memory>
#include <stdexcept>

namespace walpost::test {
namespace {

// Above the scripts' ports, and below those that Linux gives to outgoing connections.
constexpr int kFirstPort = 20000;
constexpr int kPortCount = 12000;

// A socket on which `use` (bind or connect) has succeeded, or -1.
template <typename Address>
int OpenSocket(int family, const Address& address, int (*use)(int, const sockaddr*, socklen_t)) {
  const int descriptor = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int on = 1;
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (use(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    return descriptor;
  }
  close(descriptor);
  return -1;
}

sockaddr_in Loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

// Takes a machine-wide name for the port, which the kernel frees when this program ends.
bool Reserve(int port) {
  sockaddr_un name = {.sun_family = AF_UNIX};
  std::snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "walpost-test-port-%d", port);
  return OpenSocket(AF_UNIX, name, bind) >= 0;
}

size_t AppendBody(char* data, size_t /*size*/, size_t count, void* body) {
  static_cast<std::string*>(body)->append(data, count);
  return count;
}

}  // namespace

int FreePort() {
  // Programs start far apart, so that a new server does not meet an old one's clients.
  static std::atomic<int> next = getpid() % kPortCount * 101;
  for (int attempt = 0; attempt < kPortCount; ++attempt) {
    const int port = kFirstPort + (next++ % kPortCount);
    if (!Reserve(port)) continue;
    if (const int probe = OpenSocket(AF_INET, Loopback(port), bind); probe >= 0) {
      close(probe);
      return port;
    }
  }
  throw std::runtime_error("could not find a free port");
}

std::string LoopbackAddress(int port) { return "127.0.0.1:" + std::to_string(port); }

int ConnectTo(int port) { return OpenSocket(AF_INET, Loopback(port), connect); }

int ListenOn(int port) {
  const int descriptor = OpenSocket(AF_INET, Loopback(port), bind);
  if (descriptor >= 0) listen(descriptor, SOMAXCONN);
  return descriptor;
}

bool PortIsOpen(int port) {
  const int descriptor = ConnectTo(port);
  return descriptor >= 0 && close(descriptor) == 0;
}

HttpReply Http(const std::string& method, int port, const std::string& path,
               const std::string& body) {
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> json(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> owner(curl_easy_init(),
                                                                  curl_easy_cleanup);
  CURL* request = owner.get();
  HttpReply reply;
  curl_easy_setopt(request, CURLOPT_URL, ("http://" + LoopbackAddress(port) + path).c_str());
  curl_easy_setopt(request, CURLOPT_CUSTOMREQUEST, method.c_str());
  curl_easy_setopt(request, CURLOPT_PROXY, "");
  curl_easy_setopt(request, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(request, CURLOPT_TIMEOUT, 100L);  // Connect gives up on a request after 90 s.
  curl_easy_setopt(request, CURLOPT_WRITEFUNCTION, AppendBody);
  curl_easy_setopt(request, CURLOPT_WRITEDATA, &reply.body);
  if (!body.empty()) {
    curl_easy_setopt(request, CURLOPT_HTTPHEADER, json.get());
    curl_easy_setopt(request, CURLOPT_POSTFIELDS, body.c_str());
  }
  if (const CURLcode error = curl_easy_perform(request); error != CURLE_OK) {
    return {0, curl_easy_strerror(error)};
  }
  long status = 0;  // NOLINT(google-runtime-int): libcurl's type.
  curl_easy_getinfo(request, CURLINFO_RESPONSE_CODE, &status);
  reply.status = static_cast<int>(status);
  return reply;
}

}  // namespace walpost::test
