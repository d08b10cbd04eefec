#include "postgres/wal/distance.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

namespace walpost::postgres {
namespace {

// At this round trip, the small window still carries more than a gigabyte a second.
constexpr unsigned kNearbyRoundTripUs = 100;
// Room for two of loopback's segments. With less, the stream can stall.
constexpr int kReceiveBufferBytes = 128 << 10;
// Above any Ethernet's, with jumbo frames too.
constexpr unsigned kLoopbackSegmentBytes = 16 << 10;

}  // namespace

Distance MeasureDistance(int socket) {
  tcp_info tcp{};
  socklen_t size = sizeof(tcp);
  if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &tcp, &size) != 0) return Distance::kUnix;
  // Sandboxes that emulate the kernel leave the round trip at zero.
  if (tcp.tcpi_min_rtt == 0 || tcp.tcpi_min_rtt > kNearbyRoundTripUs) return Distance::kDistant;
  setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &kReceiveBufferBytes, sizeof(kReceiveBufferBytes));
  return tcp.tcpi_advmss > kLoopbackSegmentBytes ? Distance::kLoopback : Distance::kNearby;
}

}  // namespace walpost::postgres
