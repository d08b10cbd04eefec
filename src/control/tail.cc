#include "control/tail.h"

#include <glog/logging.h>

#include "absl/strings/escaping.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "outbox/payload_reader.h"
#include "postgres/wal/peek.h"

namespace walpost::control {
namespace {

void SetBytes(Bytes bytes, report::TailedEvent::Bytes& field) {
  if (!bytes) return;
  if (IsUtf8(*bytes)) return field.set_text(std::string(*bytes));
  field.set_base64(absl::Base64Escape(ToAbsl(*bytes)));
}

report::TailedEvent Describe(const postgres::PeekedEvent& peeked,
                             outbox::PayloadReader* decryptor) {
  const outbox::Record& record = peeked.record;
  report::TailedEvent event;
  event.set_id(Printable(record.id));
  event.set_committed_at(HumanTime(peeked.commit_time));
  event.set_topic(Printable(record.topic));
  SetBytes(record.key, *event.mutable_key());
  SetBytes(decryptor == nullptr ? record.value : decryptor->Read(record).value_or(record.value),
           *event.mutable_value());
  for (const outbox::Header& header : record.headers) {
    report::TailedEvent::Header& added = *event.add_headers();
    added.set_name(Printable(header.name));
    SetBytes(header.value, *added.mutable_value());
  }
  event.set_fault(MessageOf(peeked.fault));
  return event;
}

}  // namespace

absl::Status Tail(Connections& connections,
                  const std::function<bool(const report::TailedEvent&)>& visit) {
  RETURN_IF_ERROR(RequireWalSource(connections.config()));
  std::unique_ptr<outbox::PayloadReader> decryptor;
  if (!connections.config().encryption().key_file().empty()) {
    ASSIGN_OR_RETURN(decryptor, outbox::PayloadReader::Create(connections.config()));
  }
  ASSIGN_OR_RETURN(outbox::Mapper* const mapper, connections.Mapper());
  postgres::WalSource source([&] { return connections.config(); }, *mapper, connections.stop(),
                             postgres::WalSource::Slot::kNew);
  ASSIGN_OR_RETURN(const relay::ServerFacts server, source.Inspect());
  RETURN_IF_ERROR(server.setup);
  RETURN_IF_ERROR(source.Open().status());
  LOG(INFO) << "waiting for new events";
  return postgres::PeekEvents(
      source, {}, connections.stop(),
      [&](const postgres::PeekedEvent& event) { return visit(Describe(event, decryptor.get())); });
}

}  // namespace walpost::control
