#include "outbox/mapper.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "outbox/message_mapper.h"
#include "outbox/row_binding.h"
#include "outbox/rules.h"
#include "outbox/table_name.h"
#include "walpost/config.pb.h"

namespace walpost::outbox {
namespace {

// What walpost writes is never an event, however wide the outbox's pattern.
std::vector<TableName> OwnTables(const Config& config) {
  std::vector<TableName> tables;
  for (const char* name : {"walpost_control", "walpost_receipts"})
    tables.push_back({.schema = config.control().schema(), .name = name, .schema_quoted = true});
  if (auto table = ParseTableName(config.delivery().quarantine_table()); table.ok()) {
    tables.push_back(*table);
    table->name += "_mark";
    tables.push_back(*table);
  }
  return tables;
}

class RuleMapper final : public Mapper {
 public:
  RuleMapper(Rules rules, std::vector<TableName> own_tables)
      : rules_(std::move(rules)), own_tables_(std::move(own_tables)) {}

  bool IsOutbox(std::string_view schema, std::string_view table) const override {
    const auto is_own = [&](const TableName& own) { return own.Matches(schema, table); };
    if (!rules_.scope.HasTable(schema, table) || std::ranges::any_of(own_tables_, is_own))
      return false;
    const std::string source = rules_.SourceOf(schema, table);
    Record start{.topic = source};
    const auto fate = Transforms(rules_.transforms).RunUntilRouted(start, false);
    return !fate.ok() || *fate != Transforms::Fate::kDropped;
  }

  absl::StatusOr<std::unique_ptr<Binding>> Bind(const TableShape& shape) override {
    return BindRows(rules_, shape, ColumnFinder::Subject::kTable);
  }

  bool wants_messages() const override { return rules_.scope.wants_messages(); }
  bool IsOutboxMessage(std::string_view prefix) const override {
    return rules_.scope.HasMessage(prefix);
  }
  absl::Status MapMessage(std::string_view prefix, std::string_view content, const Commit& commit,
                          Record& record) override {
    return messages_.Map(prefix, content, commit, record);
  }

  std::shared_ptr<const EncryptedFields> encrypted_fields() const override {
    return rules_.encrypted_fields;
  }

 private:
  const Rules rules_;
  const std::vector<TableName> own_tables_;
  MessageMapper messages_{rules_};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Mapper>> Mapper::Create(const Config& config,
                                                       const TopicRules& topics) {
  ASSIGN_OR_RETURN(Rules rules, Rules::Create(config, topics));
  return std::make_unique<RuleMapper>(std::move(rules), OwnTables(config));
}

}  // namespace walpost::outbox
