#include "support/tcp_proxy.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <deque>
#include <list>
#include <mutex>
#include <stdexcept>
#include <vector>

#include "support/network.h"

namespace walpost::test {
namespace {

using Clock = std::chrono::steady_clock;

// One direction of one connection.
class Flow {
 public:
  Flow(int from, int to) : from_(from), to_(to) {
    const int on = 1;
    setsockopt(to_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;
  ~Flow() { close(from_); }

  // Moves what can be moved. False once the connection is over.
  bool Advance(Duration delay) {
    if (CanRead()) {
      std::array<char, 65536> buffer;
      const ssize_t count = recv(from_, buffer.data(), buffer.size(), MSG_DONTWAIT);
      if (count > 0) {
        chunks_.push_back({Clock::now() + delay, std::string(buffer.data(), count)});
        queued_bytes_ += count;
      } else if (count == 0 || errno != EAGAIN) {
        ended_ = true;
      }
    }
    while (!chunks_.empty() && chunks_.front().due <= Clock::now()) {
      std::string& bytes = chunks_.front().bytes;
      const ssize_t count = send(to_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (count < 0) return errno == EAGAIN;
      queued_bytes_ -= count;
      if (bytes.erase(0, count).empty()) chunks_.pop_front();
    }
    return !ended_ || !chunks_.empty();
  }

  // Says what must happen before Advance can do more.
  void AddWaits(std::vector<pollfd>& descriptors, Clock::time_point& wake) const {
    if (CanRead()) descriptors.push_back({from_, POLLIN});
    if (chunks_.empty()) return;
    if (chunks_.front().due <= Clock::now()) {
      descriptors.push_back({to_, POLLOUT});
    } else {
      wake = std::min(wake, chunks_.front().due);
    }
  }

 private:
  struct Chunk {
    Clock::time_point due;
    std::string bytes;
  };

  // The bound passes a slow reader's back-pressure on to the sender.
  bool CanRead() const { return !ended_ && queued_bytes_ < (ssize_t{4} << 20); }

  int from_;
  int to_;
  std::deque<Chunk> chunks_;
  ssize_t queued_bytes_ = 0;
  bool ended_ = false;
};

struct Link {
  Link(int client, int server) : to_server(client, server), to_client(server, client) {}
  Flow to_server;
  Flow to_client;
};

struct Network {
  std::list<Link> links;
  bool open = true;
  bool refusing = false;
  bool stalled_to_server = false;
  bool stalled_to_client = false;
  Duration delay = 0ms;
};

}  // namespace

class TcpProxy::Pump {
 public:
  explicit Pump(int server_port) : server_port_(server_port) {
    if (listener_ < 0) throw std::runtime_error("could not listen on " + LoopbackAddress(port_));
    thread_ = std::thread([this] { Run(); });
  }

  ~Pump() {
    Change([](Network& network) { network.open = false; });
    thread_.join();
    close(listener_);
    close(wake_);
  }

  int port() const { return port_; }

  template <typename Function>
  void Change(Function change) {
    const std::scoped_lock lock(mutex_);
    change(network_);
    eventfd_write(wake_, 1);
  }

 private:
  void Run() {
    std::unique_lock lock(mutex_);
    while (network_.open) {
      std::vector<pollfd> descriptors = {{listener_, POLLIN}, {wake_, POLLIN}};
      Clock::time_point wake = Clock::now() + 60s;
      network_.links.remove_if([&](Link& link) { return !Advance(link); });
      for (const Link& link : network_.links) {
        if (!network_.stalled_to_server) link.to_server.AddWaits(descriptors, wake);
        if (!network_.stalled_to_client) link.to_client.AddWaits(descriptors, wake);
      }
      lock.unlock();
      const Duration timeout = std::max(0ms, std::chrono::ceil<Duration>(wake - Clock::now()));
      poll(descriptors.data(), descriptors.size(), static_cast<int>(timeout.count()));
      lock.lock();
      if (descriptors[0].revents != 0) Accept();
      if (eventfd_t count = 0; descriptors[1].revents != 0) eventfd_read(wake_, &count);
    }
  }

  bool Advance(Link& link) const {
    return (network_.stalled_to_server || link.to_server.Advance(network_.delay)) &&
           (network_.stalled_to_client || link.to_client.Advance(network_.delay));
  }

  void Accept() {
    const int client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    if (client < 0) return;
    const int server = network_.refusing ? -1 : ConnectTo(server_port_);
    if (server < 0) {
      close(client);
    } else {
      network_.links.emplace_back(client, server);
    }
  }

  const int server_port_;
  const int port_ = FreePort();
  const int listener_ = ListenOn(port_);
  const int wake_ = eventfd(0, EFD_CLOEXEC);
  std::mutex mutex_;
  Network network_;  // Guarded by mutex_.
  std::thread thread_;
};

TcpProxy::TcpProxy(int server_port) : pump_(std::make_unique<Pump>(server_port)) {}
TcpProxy::~TcpProxy() = default;

int TcpProxy::port() const { return pump_->port(); }
std::string TcpProxy::address() const { return LoopbackAddress(port()); }

void TcpProxy::Cut() {
  pump_->Change([](Network& network) { network.links.clear(); });
}

void TcpProxy::Refuse() {
  pump_->Change([](Network& network) { network.refusing = true; });
  Cut();
}

void TcpProxy::Stall(Direction direction) {
  pump_->Change([direction](Network& network) {
    network.stalled_to_server = direction != Direction::kToClient;
    network.stalled_to_client = direction != Direction::kToServer;
  });
}

void TcpProxy::Delay(Duration one_way) {
  pump_->Change([one_way](Network& network) { network.delay = one_way; });
}

void TcpProxy::Heal() {
  pump_->Change([](Network& network) { network = {.links = std::move(network.links)}; });
}

}  // namespace walpost::test
