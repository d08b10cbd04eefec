#include <glog/logging.h>

#include "config/url_passwords.h"
#include "fuzz.h"

WALPOST_FUZZ(text) {
  namespace config = walpost::config;
  config::PasswordsIn(text);
  config::MaskPasswords(text);
  CHECK(config::RemovePasswords(text).size() <= text.size());
  // Whatever a password holds, its start stays hidden.
  for (const char* before : {"postgres://u:", "postgres://h?password=", "host=h password="}) {
    const std::string url = before + std::string("hunter2") + text + "@h/d";
    if (text.find("hunter2") == text.npos)
      CHECK(config::MaskPasswords(url).find("hunter2") == url.npos);
  }
}
