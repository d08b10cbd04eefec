#include "support/janitor.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "support/scratch.h"

namespace walpost::test {

Janitor& Janitor::Get() {
  // Never destroyed: static servers still use it while the program exits.
  static auto* const kJanitor = new Janitor;
  return *kJanitor;
}

Janitor::Janitor() {
  const char* temp = std::getenv("TMPDIR");
  folder_ = std::string(temp != nullptr ? temp : "/tmp") + "/walpost-test-XXXXXX";
  int ends[2];
  // The postgres user must be able to pass through the folder.
  if (mkdtemp(folder_.data()) == nullptr || chmod(folder_.c_str(), 0711) != 0 ||
      pipe2(ends, O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "could not create " + folder_);
  }
  orders_ = ends[1];

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, ends[0], STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  // In a session of its own, Ctrl-C does not reach it.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  std::string script = SourcePath("scripts/lib/janitor");
  char* const argv[] = {script.data(), folder_.data(), nullptr};
  const int error = posix_spawn(nullptr, argv[0], &files, &attributes, argv, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(ends[0]);
  if (error != 0) throw std::system_error(error, std::generic_category(), script);
}

void Janitor::Watch(int group, int signal) const { dprintf(orders_, "%d %d\n", group, signal); }

}  // namespace walpost::test
