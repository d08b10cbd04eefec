#include <glog/logging.h>

#include <cstdint>

#include "pgoutput/decoder.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  walpost::pgoutput::Decoder decoder;
  walpost::pgoutput::Frame frame;
  if (!decoder.Decode(bytes, frame).ok()) return 0;
  if (const auto* insert = std::get_if<walpost::pgoutput::Insert>(&frame.message)) {
    for (const walpost::pgoutput::Cell& cell : insert->cells) {
      CHECK(cell.bytes.empty() ||
            (cell.bytes.begin() >= bytes.begin() && cell.bytes.end() <= bytes.end()));
    }
  }
  // No frame is the beginning of another.
  CHECK(!decoder.Decode(bytes.substr(0, size - 1), frame).ok());
  return 0;
}
