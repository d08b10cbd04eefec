#include "outbox/mapper.h"

#include <utility>

#include "base/status.h"
#include "outbox/message_mapper.h"
#include "outbox/row_binding.h"
#include "outbox/rules.h"

namespace walpost::outbox {
namespace {

class RuleMapper final : public Mapper {
 public:
  explicit RuleMapper(Rules rules) : rules_(std::move(rules)) {}

  bool IsOutbox(std::string_view schema, std::string_view table) const override {
    if (!rules_.selection.HasTable(schema, table)) return false;
    const std::string source = rules_.SourceOf(schema, table);
    Record start{.topic = source};
    const auto fate = Transforms(rules_.transforms).RunUntilRouted(start, false);
    return !fate.ok() || *fate != Transforms::Fate::kDropped;
  }

  absl::StatusOr<std::unique_ptr<Binding>> Bind(const TableShape& shape) override {
    return BindRows(rules_, shape, ColumnFinder::Subject::kTable);
  }

  bool wants_messages() const override { return rules_.selection.wants_messages(); }
  bool IsOutboxMessage(std::string_view prefix) const override {
    return rules_.selection.HasMessage(prefix);
  }
  absl::Status MapMessage(std::string_view prefix, std::string_view content, const Origin& origin,
                          Record& record) override {
    return messages_.Map(prefix, content, origin, record);
  }

  std::shared_ptr<const EncryptedFields> encrypted_fields() const override {
    return rules_.encrypted_fields;
  }

 private:
  const Rules rules_;
  MessageMapper messages_{rules_};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Mapper>> Mapper::Create(const Config& config) {
  ASSIGN_OR_RETURN(Rules rules, Rules::Create(config));
  return std::make_unique<RuleMapper>(std::move(rules));
}

}  // namespace walpost::outbox
