#pragma once

#include <string>
#include <string_view>

namespace walpost::test {

// A temporary folder. It goes away with this object, or with the program if that is killed.
class ScratchDir {
 public:
  explicit ScratchDir(const std::string& name = "scratch");
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir();

  const std::string& path() const { return path_; }
  std::string Path(const std::string& name) const { return path_ + "/" + name; }

  // Creates or replaces a file, and returns its path.
  std::string Write(const std::string& name, std::string_view content) const;
  std::string Read(const std::string& name) const;

 private:
  std::string path_;
};

// Empty if the file does not exist.
std::string ReadFile(const std::string& path);

// The absolute path of a file in the source tree, such as "sql/outbox.sql".
std::string SourcePath(const std::string& relative);

}  // namespace walpost::test
