#pragma once

#include <initializer_list>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "debezium/import/deployment.h"
#include "debezium/import/translate.h"

namespace walpost::debezium {

// The state of one translation: which options are accounted for, and what came of them.
// Wherever an Option is passed by pointer, null means that the user did not set it.
class Translation {
 public:
  // Debezium's word, and walpost's.
  using Choices = std::initializer_list<std::pair<const char*, const char*>>;

  Translation(const Deployment& deployment, const config::TranslationContext& context,
              config::Problems& problems)
      : deployment_(&deployment), context_(&context), problems_(&problems) {}

  const Deployment& deployment() const { return *deployment_; }
  const config::TranslationContext& context() const { return *context_; }
  bool IsOverridden(const std::string& key) const { return context_->overridden.contains(key); }

  // Each accounts for the option that it returns. An empty option counts as not set.
  const Option* Take(const Options& options, const std::string& name);
  const Option* Connector(const std::string& name) { return Take(deployment_->connector, name); }
  const Option* Worker(const std::string& name) { return Take(deployment_->worker, name); }
  bool IsTaken(const Option& option) const { return taken_.contains(Identity(option)); }

  // An option's value with its references read.
  std::string Text(const Option* option, const std::string& fallback = "");
  bool Flag(const Option* option, bool fallback);
  // walpost's word for the option's, in any letter case. The first choice is the default.
  std::string Choose(const Option* option, Choices choices);
  // Trimmed. A comma that follows a backslash belongs to its item.
  std::vector<std::string> List(const Option* option, size_t most = 10'000);
  // Names that each stand for a group of options.
  std::vector<std::string> Aliases(const Option* option) { return List(option, 50); }

  // Sets a key to the option's value, leaving its references to be read later.
  void Pass(const std::string& key, const Option* option);
  void Set(const std::string& key, const std::string& literal, const Option* from = nullptr);
  void SetList(const std::string& key, const std::vector<std::string>& literals,
               const Option* from);
  void Add(config::Setting setting) { result_.settings.push_back(std::move(setting)); }

  // `why` and `hint` are whole sentences.
  void Refuse(const Option& option, const std::string& why, const std::string& hint = "");
  // The same, but names the value too: for options that never hold a secret.
  void RefuseValue(const Option& option, const std::string& why, const std::string& hint = "");
  void Fail(const absl::Status& status) { problems_->Add("", status); }
  void Warn(const Option* option, const std::string& text);
  void NotNeeded(const Option* option);

  static std::string OriginOf(const Option* option);

  config::Translated Finish();

 private:
  static std::string Identity(const Option& option) { return option.place + option.name; }

  const Deployment* deployment_;
  const config::TranslationContext* context_;
  config::Problems* problems_;
  std::set<std::string> taken_;
  std::set<std::string> not_needed_;
  config::Translated result_;
};

// The options whose names start with `prefix`, without it.
Options Under(const Options& options, const std::string& prefix);

// The steps of Translate, a file each.
void TranslateDatabase(Translation& t);
void TranslateProducer(Translation& t);
void TranslateSecurity(Translation& t, const Options& client);
void TranslateTopicCreation(Translation& t);
// True if records carry schemas.
bool TranslateConverters(Translation& t);
void TranslateTransforms(Translation& t);
void TranslateEventRouter(Translation& t, const Options& router);
void TranslateRest(Translation& t, bool with_schemas);

}  // namespace walpost::debezium
