#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "format/buffer.h"
#include "format/key_file.h"

struct evp_cipher_ctx_st;

// JSON Web Encryption (RFC 7516) in its compact form, with alg "dir" and enc "A256GCM". Each class
// is used by one thread at a time, and its errors are Undeliverable.
namespace walpost::format {

inline constexpr size_t kJweNonceBytes = 12;

// Whether the text has the shape of such a token.
bool LooksLikeJwe(std::string_view text);

struct CipherDeleter {
  void operator()(evp_cipher_ctx_st* context) const;
};
using Cipher = std::unique_ptr<evp_cipher_ctx_st, CipherDeleter>;

class JweEncryptor {
 public:
  explicit JweEncryptor(std::shared_ptr<KeyFile> file) : file_(std::move(file)) {}

  absl::Status Append(std::string_view plaintext, Buffer& out);

 private:
  bool UseFirstKey();
  const unsigned char* NextNonce();
  void AppendPart(std::string_view bytes, Buffer& out);

  std::shared_ptr<KeyFile> file_;
  std::shared_ptr<const KeySet> keys_;
  Cipher cipher_;
  std::string header_;
  std::array<unsigned char, kJweNonceBytes * 256> nonces_{};  // Drawn in bulk: each call is costly.
  size_t nonce_bytes_left_ = 0;
  Buffer ciphertext_;
  std::string base64_;
};

class JweDecryptor {
 public:
  explicit JweDecryptor(std::shared_ptr<KeyFile> file) : file_(std::move(file)) {}

  // Appends nothing unless the token proves to be whole.
  absl::Status Append(std::string_view token, Buffer& out);

 private:
  absl::Status UseKeyOf(std::string_view header);

  std::shared_ptr<KeyFile> file_;
  std::shared_ptr<const KeySet> keys_;
  Cipher cipher_;
  std::string header_;  // That which cipher_ has the key for.
  std::string key_id_;
  std::string nonce_;
  std::string ciphertext_;
  std::string tag_;
};

}  // namespace walpost::format
