#include "support/scratch.h"

#include <atomic>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "support/janitor.h"

namespace walpost::test {

ScratchDir::ScratchDir(const std::string& name) {
  static std::atomic<int> count = 0;
  path_ = Janitor::Get().folder() + "/" + name + "-" + std::to_string(++count);
  std::filesystem::create_directory(path_);
}

ScratchDir::~ScratchDir() {
  std::error_code left_to_the_janitor;
  std::filesystem::remove_all(path_, left_to_the_janitor);
}

std::string ScratchDir::Write(const std::string& name, std::string_view content) const {
  std::ofstream file(Path(name), std::ios::binary);
  if (!(file << content).flush()) throw std::runtime_error("could not write " + Path(name));
  return Path(name);
}

std::string ScratchDir::Read(const std::string& name) const { return ReadFile(Path(name)); }

std::string ReadFile(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(content).str();
}

std::string SourcePath(const std::string& relative) { return WALPOST_SOURCE_DIR "/" + relative; }

}  // namespace walpost::test
