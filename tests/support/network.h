#pragma once

#include <string>

namespace walpost::test {

// A loopback port that stays ours while this program runs, also between restarts of its server:
// neither another test program nor an outgoing connection will take it.
int FreePort();

// "127.0.0.1:PORT"
std::string LoopbackAddress(int port);

// A descriptor, or -1.
int ConnectTo(int port);
int ListenOn(int port);

bool PortIsOpen(int port);

struct HttpReply {
  int status = 0;  // 0 if no answer came; `body` then says why.
  std::string body;
};

// A body is sent as JSON.
HttpReply Http(const std::string& method, int port, const std::string& path,
               const std::string& body = "");

}  // namespace walpost::test
