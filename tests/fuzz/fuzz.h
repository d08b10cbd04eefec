#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

// Defines libFuzzer's entry point; the body that follows sees the input as `text`.
#define WALPOST_FUZZ(text)                                                  \
  static void Fuzz(const std::string&);                                     \
  extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) { \
    Fuzz(std::string(data, data + size));                                   \
    return 0;                                                               \
  }                                                                         \
  static void Fuzz(const std::string&(text))
