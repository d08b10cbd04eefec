#include <glog/logging.h>

#include "base/text.h"
#include "config/document.h"
#include "fuzz.h"

WALPOST_FUZZ(text) {
  const auto map = walpost::config::ParseProperties(text, "file");
  if (!map.ok() || !walpost::IsUtf8(text)) return;
  for (const auto& member : map->children) CHECK(walpost::IsUtf8(member.text));
}
