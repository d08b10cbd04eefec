#include "debezium/import/key_stores.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include <fstream>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"

namespace walpost::debezium {

StoreType TypeOfStore(const std::string& declared, const std::string& path) {
  constexpr int kDerSequence = 0x30;
  if (absl::EqualsIgnoreCase(declared, "PEM")) return StoreType::kPem;
  if (absl::EqualsIgnoreCase(declared, "PKCS12")) return StoreType::kPkcs12;
  std::ifstream file(path, std::ios::binary);
  const bool pkcs12 =
      file ? file.get() == kDerSequence : path.ends_with(".p12") || path.ends_with(".pfx");
  return pkcs12 ? StoreType::kPkcs12 : StoreType::kJks;
}

absl::StatusOr<std::string> ReadTrustStore(const std::string& path, const std::string& password) {
  using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
  STACK_OF(X509)* certificates = nullptr;
  const absl::Cleanup release = [&] {
    sk_X509_pop_free(certificates, X509_free);
    // libpq and librdkafka would take what is left in this thread's queue for their own.
    ERR_clear_error();
  };
  const Bio file(BIO_new_file(path.c_str(), "rb"), BIO_free);
  if (file == nullptr) return ConfigError("could not open file %s", Quoted(path));
  const std::unique_ptr<PKCS12, decltype(&PKCS12_free)> store(d2i_PKCS12_bio(file.get(), nullptr),
                                                              PKCS12_free);
  if (store == nullptr ||
      PKCS12_parse(store.get(), password.c_str(), nullptr, nullptr, &certificates) != 1 ||
      certificates == nullptr) {
    return ConfigError("found no certificate in %s with the password given", Quoted(path));
  }
  const Bio pem(BIO_new(BIO_s_mem()), BIO_free);
  for (int i = 0; i < sk_X509_num(certificates); ++i) {
    PEM_write_bio_X509(pem.get(), sk_X509_value(certificates, i));
  }
  std::string text(BIO_ctrl_pending(pem.get()), '\0');
  BIO_read(pem.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

std::string RestorePem(const std::string& text) {
  constexpr const char* kDashes = "-----";
  if (!absl::StrContains(text, kDashes)) return text;
  std::string pem;
  bool is_label = false;
  for (const absl::string_view piece : absl::StrSplit(text, kDashes)) {
    if (is_label) {
      absl::StrAppendFormat(&pem, "%s%s%s\n", kDashes, piece, kDashes);
    } else {
      for (const absl::string_view line :
           absl::StrSplit(piece, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty())) {
        absl::StrAppendFormat(&pem, "%s\n", line);
      }
    }
    is_label = !is_label;
  }
  return pem;
}

}  // namespace walpost::debezium
