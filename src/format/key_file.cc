#include "format/key_file.h"

#include <glog/logging.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include "absl/strings/escaping.h"
#include "base/status.h"
#include "base/text.h"
#include "format/json_document.h"

namespace walpost::format {
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kExample =
    R"(Write {"keys":[{"kty":"oct","kid":"NAME","k":"KEY"}]} in UTF-8, with a KEY from )"
    "openssl rand -base64 32.";

absl::StatusOr<SecretKey> ParseKey(const JsonDocument& document, JsonDocument::Index object,
                                   size_t number) {
  const auto member = [&](std::string_view name) { return document.TextOf(object, name); };
  const auto error = [&](std::string_view problem) -> absl::Status {
    return ConfigError("key %d %s", number, problem).Hint("%s", kExample);
  };
  SecretKey key{.id = member("kid")};
  if (member("kty") != "oct") return error(R"(is not a symmetric key: its "kty" is not "oct")");
  if (key.id.empty()) return error(R"(has no "kid")");
  if (const std::string alg = member("alg"); !alg.empty() && alg != "dir" && alg != "A256GCM") {
    return error(R"(is meant for another "alg" than "dir" or "A256GCM")");
  }
  const std::string encoded = member("k");
  std::string bytes;
  if (!(absl::WebSafeBase64Unescape(encoded, &bytes) || absl::Base64Unescape(encoded, &bytes)) ||
      bytes.size() != key.bytes.size()) {
    return error(R"(does not have 32 bytes of base64 in "k")");
  }
  std::ranges::copy(bytes, key.bytes.begin());
  return key;
}

absl::StatusOr<std::string> ReadSmallFile(const std::string& path) {
  const auto close = [](FILE* file) { std::fclose(file); };
  const std::unique_ptr<FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
  std::string text;
  std::array<char, 4096> block{};
  while (file != nullptr && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (text.size() > kMaxFileBytes) return ConfigError("it is larger than 1 MiB");
  }
  if (file == nullptr || std::ferror(file.get()) != 0) {
    return ConfigError("%s", std::generic_category().message(errno))
        .Hint("Check encryption.key_file, and that this user may read the file.");
  }
  return text;
}

}  // namespace

absl::StatusOr<KeySet> ParseKeySet(std::string_view json) {
  if (json.starts_with(kByteOrderMark)) json.remove_prefix(kByteOrderMark.size());
  if (json.find('\0') != std::string_view::npos) {
    return ConfigError("it is UTF-16 or binary, not UTF-8").Hint("%s", kExample);
  }
  JsonDocument document;
  if (const auto outcome = document.Parse(json); outcome != JsonDocument::Outcome::kParsed) {
    return ConfigError("it %s", JsonDocument::Explain(outcome)).Hint("%s", kExample);
  }
  std::vector<JsonDocument::Index> objects;
  if (const auto list = document.Find(JsonDocument::kRoot, "keys");
      list && document.kind(*list) == JsonDocument::Kind::kArray) {
    document.ForEachElement(*list, [&](auto element) { objects.push_back(element); });
  } else if (document.Find(JsonDocument::kRoot, "kty")) {
    objects.push_back(JsonDocument::kRoot);
  }
  if (objects.empty()) return ConfigError("it holds no key").Hint("%s", kExample);

  KeySet keys;
  for (const JsonDocument::Index object : objects) {
    ASSIGN_OR_RETURN(SecretKey key, ParseKey(document, object, keys.size() + 1));
    if (std::ranges::count(keys, key.id, &SecretKey::id) > 0) {
      return ConfigError("two keys have the kid %s", Quoted(key.id))
          .Hint("Give a new key a new kid, so that old records still find theirs.");
    }
    keys.push_back(std::move(key));
  }
  return keys;
}

absl::StatusOr<std::shared_ptr<KeyFile>> KeyFile::Open(const std::string& path) {
  auto file = std::make_shared<KeyFile>();
  file->path_ = path;
  RETURN_IF_ERROR(file->Read());
  return file;
}

absl::Status KeyFile::Read() {
  read_at_ = std::chrono::steady_clock::now();
  absl::StatusOr<std::string> text = ReadSmallFile(path_);
  if (text.ok() && keys_ != nullptr && *text == text_) return absl::OkStatus();
  absl::StatusOr<KeySet> keys = text.ok() ? ParseKeySet(*text) : text.status();
  if (!keys.ok()) return WithContext(keys.status(), "cannot use key file " + Quoted(path_));
  LOG_IF(INFO, keys_ != nullptr) << "key file " << Quoted(path_) << " changed; its first key is "
                                 << Quoted(keys->front().id);
  text_ = *std::move(text);
  keys_ = std::make_shared<const KeySet>(*std::move(keys));
  return absl::OkStatus();
}

void KeyFile::Refresh() {
  const absl::Status status = Read();
  LOG_IF(ERROR, !status.ok() && status != last_status_)
      << "keeping the keys read earlier: " << OneLine(status);
  last_status_ = status;
}

std::shared_ptr<const KeySet> KeyFile::Current() {
  const std::scoped_lock lock(mutex_);
  if (std::chrono::steady_clock::now() - read_at_ >= std::chrono::seconds(1)) Refresh();
  return keys_;
}

std::shared_ptr<const KeySet> KeyFile::Fresh() {
  const std::scoped_lock lock(mutex_);
  Refresh();
  return keys_;
}

}  // namespace walpost::format
