#pragma once

#include <string>

namespace walpost::test {

// A small process that outlives this program, however it ends, to stop its children and remove
// its temporary files. The kernel's parent-death signal would not do: it fires when the spawning
// thread ends, and is dropped when a server changes user.
class Janitor {
 public:
  static Janitor& Get();

  // Holds every temporary file of this program.
  const std::string& folder() const { return folder_; }

  // `signal` goes to the process group if this program ends before Forget.
  void Watch(int group, int signal) const;
  void Forget(int group) const { Watch(group, 0); }

 private:
  Janitor();

  std::string folder_;
  int orders_ = -1;
};

}  // namespace walpost::test
