#include "format/jwe.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "base/status.h"
#include "base/text.h"
#include "format/json_document.h"
#include "format/json_text.h"

namespace walpost::format {
namespace {

constexpr int kTagBytes = 16;

const unsigned char* Unsigned(const char* bytes) {
  return reinterpret_cast<const unsigned char*>(bytes);
}

Cipher NewCipher(const SecretKey& key, bool encrypts) {
  Cipher cipher(EVP_CIPHER_CTX_new());
  if (cipher == nullptr || EVP_CipherInit_ex(cipher.get(), EVP_aes_256_gcm(), nullptr,
                                             key.bytes.data(), nullptr, encrypts ? 1 : 0) != 1) {
    return nullptr;
  }
  return cipher;
}

// Runs the cipher up to its last step, writing as many bytes as it reads.
bool Run(EVP_CIPHER_CTX* cipher, const unsigned char* nonce, std::string_view header,
         std::string_view input, char* output) {
  int length = 0;
  return input.size() <= INT_MAX &&
         EVP_CipherInit_ex(cipher, nullptr, nullptr, nullptr, nonce, -1) == 1 &&
         EVP_CipherUpdate(cipher, nullptr, &length, Unsigned(header.data()),
                          static_cast<int>(header.size())) == 1 &&
         (input.empty() ||
          EVP_CipherUpdate(cipher, reinterpret_cast<unsigned char*>(output), &length,
                           Unsigned(input.data()), static_cast<int>(input.size())) == 1);
}

bool Finish(EVP_CIPHER_CTX* cipher) {
  std::array<unsigned char, kTagBytes> unused{};
  int length = 0;
  return EVP_CipherFinal_ex(cipher, unused.data(), &length) == 1;
}

std::string_view TakePart(std::string_view& rest) {
  const std::string_view part = rest.substr(0, rest.find('.'));
  rest.remove_prefix(std::min(part.size() + 1, rest.size()));
  return part;
}

absl::Status Malformed() {
  return Undeliverable("cannot decrypt the record: it does not hold a well-formed JWE")
      .Hint("Find out what changed or wrote the record.");
}

}  // namespace

void CipherDeleter::operator()(EVP_CIPHER_CTX* context) const { EVP_CIPHER_CTX_free(context); }

bool LooksLikeJwe(std::string_view text) {
  const std::string_view header = text.substr(0, text.find('.'));
  const auto is_base64 = [](unsigned char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_';
  };
  return header.size() >= 16 && std::ranges::all_of(header, is_base64) &&
         text.substr(header.size()).starts_with("..") && std::ranges::count(text, '.') == 4;
}

bool JweEncryptor::UseFirstKey() {
  std::shared_ptr<const KeySet> keys = file_->Current();
  if (keys == keys_ && cipher_ != nullptr) return true;
  keys_ = std::move(keys);
  cipher_ = NewCipher(keys_->front(), true);
  Buffer header;
  header.Append(R"({"alg":"dir","enc":"A256GCM","kid":)");
  AppendJsonString(keys_->front().id, header);
  header.Append('}');
  absl::WebSafeBase64Escape(ToAbsl(header.view()), &header_);
  return cipher_ != nullptr;
}

const unsigned char* JweEncryptor::NextNonce() {
  if (nonce_bytes_left_ == 0) {
    if (RAND_bytes(nonces_.data(), static_cast<int>(nonces_.size())) != 1) return nullptr;
    nonce_bytes_left_ = nonces_.size();
  }
  nonce_bytes_left_ -= kJweNonceBytes;
  return &nonces_[nonce_bytes_left_];
}

void JweEncryptor::AppendPart(std::string_view bytes, Buffer& out) {
  absl::WebSafeBase64Escape(ToAbsl(bytes), &base64_);
  out.Append('.');
  out.Append(base64_);
}

absl::Status JweEncryptor::Append(std::string_view plaintext, Buffer& out) {
  const unsigned char* nonce = NextNonce();
  ciphertext_.Clear();
  char* ciphertext = ciphertext_.Reserve(plaintext.size());
  ciphertext_.Advance(plaintext.size());
  std::array<char, kTagBytes> tag{};
  if (nonce == nullptr || !UseFirstKey() ||
      !Run(cipher_.get(), nonce, header_, plaintext, ciphertext) || !Finish(cipher_.get()) ||
      EVP_CIPHER_CTX_ctrl(cipher_.get(), EVP_CTRL_GCM_GET_TAG, kTagBytes, tag.data()) != 1) {
    return Undeliverable("OpenSSL could not run AES-256-GCM");
  }
  out.Append(header_);
  out.Append('.');  // With "dir", the token carries no key.
  AppendPart({reinterpret_cast<const char*>(nonce), kJweNonceBytes}, out);
  AppendPart(ciphertext_.view(), out);
  AppendPart({tag.data(), tag.size()}, out);
  return absl::OkStatus();
}

absl::Status JweDecryptor::UseKeyOf(std::string_view header) {
  std::shared_ptr<const KeySet> keys = file_->Current();
  if (keys == keys_ && header == header_ && cipher_ != nullptr) return absl::OkStatus();
  std::string json;
  JsonDocument document;
  if (!absl::WebSafeBase64Unescape(ToAbsl(header), &json) ||
      document.Parse(json) != JsonDocument::Outcome::kParsed) {
    return Malformed();
  }
  const auto member = [&](std::string_view name) {
    return document.TextOf(JsonDocument::kRoot, name);
  };
  if (member("alg") != "dir" || member("enc") != "A256GCM" || !member("zip").empty() ||
      !member("crit").empty()) {
    return Undeliverable("cannot decrypt the record: its JWE is not plain dir and A256GCM");
  }
  const std::string id = member("kid");
  const auto find = [&] { return std::ranges::find(*keys, id, &SecretKey::id); };
  if (find() == keys->end()) keys = file_->Fresh();
  if (find() == keys->end()) {
    return Undeliverable("cannot decrypt the record: the key file has no key %s", Quoted(id))
        .Hint("Add that key to the file that encryption.key_file names.");
  }
  cipher_ = NewCipher(*find(), false);
  if (cipher_ == nullptr) return Undeliverable("OpenSSL could not run AES-256-GCM");
  keys_ = std::move(keys);
  header_ = header;
  key_id_ = id;
  return absl::OkStatus();
}

absl::Status JweDecryptor::Append(std::string_view token, Buffer& out) {
  if (!LooksLikeJwe(token)) return Malformed();
  const std::string_view header = TakePart(token);
  TakePart(token);
  for (std::string* part : {&nonce_, &ciphertext_, &tag_}) {
    if (!absl::WebSafeBase64Unescape(ToAbsl(TakePart(token)), part)) return Malformed();
  }
  if (nonce_.size() != kJweNonceBytes || tag_.size() != kTagBytes) return Malformed();
  RETURN_IF_ERROR(UseKeyOf(header));
  char* plaintext = out.Reserve(ciphertext_.size());
  if (!Run(cipher_.get(), Unsigned(nonce_.data()), header, ciphertext_, plaintext) ||
      EVP_CIPHER_CTX_ctrl(cipher_.get(), EVP_CTRL_GCM_SET_TAG, kTagBytes, tag_.data()) != 1 ||
      !Finish(cipher_.get())) {
    return Undeliverable("cannot decrypt the record with key %s", Quoted(key_id_))
        .Detail("Either the key is wrong, or the record was tampered with.")
        .Hint("Compare that key with the one in the relay's key file.");
  }
  out.Advance(ciphertext_.size());
  return absl::OkStatus();
}

}  // namespace walpost::format
