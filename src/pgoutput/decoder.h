#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "pgoutput/messages.h"

namespace walpost::pgoutput {

class Cursor;

// Decodes the CopyData frames of a logical replication stream. It keeps only scratch space, so
// frames can be decoded in any order.
class Decoder {
 public:
  // Anything truncated, overlong or unknown is an error: skipping it could skip an event.
  absl::Status Decode(std::string_view bytes, Frame& frame);

 private:
  bool ReadMessage(char tag, Cursor& in, Frame& frame);
  bool ReadUpdate(Cursor& in, Frame& frame);
  Relation ReadRelation(Cursor& in);

  std::vector<Cell> cells_;
  std::vector<Cell> old_cells_;
  std::vector<Attribute> attributes_;
};

// The standby status update, our only message to the server. A zero `flushed` confirms nothing.
std::array<char, 34> EncodeStatusUpdate(Lsn received, Lsn flushed, absl::Time now,
                                        bool request_reply);

}  // namespace walpost::pgoutput
