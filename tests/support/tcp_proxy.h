#pragma once

#include <memory>
#include <string>

#include "support/wait.h"

namespace walpost::test {

// A faulty network in front of a loopback port. Its methods may be called from any thread.
class TcpProxy {
 public:
  enum class Direction { kToServer, kToClient, kBoth };

  explicit TcpProxy(int server_port);
  ~TcpProxy();

  int port() const;
  std::string address() const;

  // Closes every connection, dropping what is on its way. New ones work.
  void Cut();
  // Cuts, and closes new connections at once, until Heal.
  void Refuse();
  // Connections stay open but carry nothing, not even a close, until Heal.
  void Stall(Direction direction = Direction::kBoth);
  // Bytes take this much longer in each direction, until Heal.
  void Delay(Duration one_way);
  void Heal();

 private:
  class Pump;
  std::unique_ptr<Pump> pump_;
};

}  // namespace walpost::test
