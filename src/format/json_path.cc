#include "format/json_path.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "format/json_text.h"

namespace walpost::format {
namespace {

using Kind = JsonDocument::Kind;
using Step = FieldPath::Step;

// Past these, more is hidden than was asked for, so that no payload takes long or needs a header
// for each of its values.
constexpr int kMaxDepth = 4;
constexpr size_t kMaxSpellings = 64;

// The first byte after any blanks and byte order mark.
char FirstByte(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return first == std::string_view::npos ? '\0' : text[first];
}

// For what is nearly JSON, such as a text cut short: whether it has the path's last name before a
// colon.
bool Mentions(std::string_view text, std::span<const Step> steps) {
  const auto last = std::find_if(steps.rbegin(), steps.rend(),
                                 [](const Step& step) { return step.kind == Step::Kind::kMember; });
  if (last == steps.rend()) return true;
  for (size_t colon = 0; (colon = text.find(':')) != std::string_view::npos;) {
    std::string_view name = text.substr(0, colon);
    text.remove_prefix(colon + 1);
    name = name.substr(0, name.find_last_not_of(" \t\r\n\"'\\") + 1);
    name.remove_prefix(name.find_last_of("\"'{,") + 1);
    name.remove_prefix(std::min(name.find_first_not_of(" \t\r\n"), name.size()));
    if (last->name.Resembles(name)) return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<JsonPathEditor> JsonPathEditor::Create(std::span<const std::string> paths,
                                                      Purpose purpose,
                                                      std::string_view payload_column) {
  JsonPathEditor editor(purpose, 0);
  for (size_t given = 0; given < paths.size(); ++given) {
    std::vector<FieldPath> meanings;
    if (purpose == Purpose::kDecrypt) {
      ASSIGN_OR_RETURN(meanings.emplace_back(), FieldPath::Parse(paths[given]));
    } else {
      ASSIGN_OR_RETURN(meanings, FieldPath::Meanings(paths[given], payload_column));
    }
    for (FieldPath& path : meanings) editor.meanings_.push_back({std::move(path), given});
  }
  editor.matched_.resize(paths.size());
  return editor;
}

void JsonPathEditor::FindPath(const FieldPath& path) {
  current_path_ = path.text;
  Find(JsonDocument::kRoot, path.steps, true);
}

// `exact` says that each name so far was spelled as in the path.
void JsonPathEditor::Find(Index node, Steps steps, bool exact) {
  if (steps.empty()) return Note(node, {}, exact);
  const Step& step = steps.front();
  const Kind kind = document_.kind(node);
  if (kind == Kind::kArray) {
    size_t index = 0;
    document_.ForEachElement(node, [&](Index element) {
      if (step.kind == Step::Kind::kMember) {
        Descend({}, element, steps, exact);
      } else if (step.kind == Step::Kind::kAny || index++ == step.index) {
        Descend({&step}, element, steps.subspan(1), exact);
      }
    });
  } else if (kind == Kind::kObject && step.kind != Step::Kind::kElement) {
    document_.ForEachMember(node, [&](Index name, Index value) {
      const std::string_view text = document_.Text(name, name_);
      const bool same = step.kind == Step::Kind::kAny || text == step.name.text();
      if (same || (lenient_ && step.name.Resembles(text)))
        Descend({&step, name}, value, steps.subspan(1), exact && same);
    });
  } else if (kind == Kind::kString && lenient_ && Holds(node, steps)) {
    Note(node, steps, false);
  }
}

void JsonPathEditor::Descend(Move move, Index node, Steps steps, bool exact) {
  trail_.push_back(move);
  Find(node, steps, exact);
  trail_.pop_back();
}

void JsonPathEditor::Note(Index node, Steps inside, bool exact) {
  hits_.push_back({node, inside, current_path_});
  if (exact || purpose_ != Purpose::kEncrypt || spellings_.size() > kMaxSpellings) return;
  std::string spelling = SpellTrail(!inside.empty());
  if (std::ranges::count(spellings_, spelling) == 0) spellings_.push_back(std::move(spelling));
}

// Whether the string holds JSON in which the steps find something, or may.
bool JsonPathEditor::Holds(Index string, Steps steps) {
  // Most strings are cleared here, without being decoded.
  if (const char c = FirstByte(document_.source(string).substr(1));
      c != '{' && c != '[' && c != '\\') {
    return false;
  }
  const std::string_view text = document_.Text(string, text_);
  const char first = FirstByte(text);
  if (first != '{' && first != '[' && first != '"') return false;
  if (depth_ == kMaxDepth) return true;
  JsonPathEditor* const inner = Open(text);
  if (inner == nullptr) return Mentions(text, steps);
  inner->Find(JsonDocument::kRoot, steps, false);
  return !inner->hits_.empty();
}

// An editor that has parsed a string's text, or null if it cannot.
JsonPathEditor* JsonPathEditor::Open(std::string_view text) {
  if (depth_ == kMaxDepth) return nullptr;
  if (inner_ == nullptr)
    inner_ = std::make_unique<JsonPathEditor>(JsonPathEditor(Purpose::kRedact, depth_ + 1));
  inner_->hits_.clear();
  return inner_->document_.Parse(text) == JsonDocument::Outcome::kParsed ? inner_.get() : nullptr;
}

bool JsonPathEditor::IsOrHoldsContainer() {
  const Kind kind = document_.kind(JsonDocument::kRoot);
  if (kind != Kind::kString) return kind == Kind::kObject || kind == Kind::kArray;
  JsonPathEditor* const inner = Open(document_.Text(JsonDocument::kRoot, text_));
  return inner != nullptr && inner->IsOrHoldsContainer();
}

// The way to the current node, in the document's own names. `to_holder` says that the path goes on
// inside that node, so that a last * would take in its neighbours.
std::string JsonPathEditor::SpellTrail(bool to_holder) {
  std::string path;
  for (auto move = trail_.begin(); move != trail_.end(); ++move) {
    if (move->step == nullptr) {
      if (std::none_of(move, trail_.end(), [](Move later) { return later.step != nullptr; }))
        AppendStep({}, path);
    } else if (move->step->kind == Step::Kind::kMember ||
               (to_holder && move + 1 == trail_.end() && move->name != JsonDocument::kRoot)) {
      AppendMember(document_.Text(move->name, name_), path);
    } else {
      AppendStep(*move->step, path);
    }
  }
  return path;
}

// Searches again as a reader does, by exact paths, so that it meets a token wherever they lead.
absl::Status JsonPathEditor::FindAsDecryptionWill() {
  hits_.clear();
  if (document_.kind(JsonDocument::kRoot) == Kind::kString) {
    hits_.push_back({JsonDocument::kRoot, {}, kRootPath});
    return absl::OkStatus();
  }
  if (spellings_.size() > kMaxSpellings) spellings_ = {"*"};
  lenient_ = false;
  for (const Meaning& meaning : meanings_) FindPath(meaning.path);
  for (const std::string& spelling : spellings_) {
    ASSIGN_OR_RETURN(const FieldPath path, FieldPath::Parse(spelling));
    current_path_ = spelling;
    Find(JsonDocument::kRoot, path.steps, true);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> JsonPathEditor::Edit(std::string_view json, Replace replace) {
  matches_ = 0;
  matched_.assign(matched_.size(), false);
  exact_paths_.clear();
  if (const auto outcome = document_.Parse(json); outcome != JsonDocument::Outcome::kParsed) {
    return Undeliverable("the payload %s", JsonDocument::Explain(outcome));
  }
  if (!IsOrHoldsContainer()) return Undeliverable("the payload is not a JSON object or array");
  hits_.clear();
  spellings_.clear();
  lenient_ = purpose_ != Purpose::kDecrypt;
  for (const Meaning& meaning : meanings_) {
    const size_t before = hits_.size();
    FindPath(meaning.path);
    if (hits_.size() > before) matched_[meaning.given] = true;
  }
  if (hits_.empty()) return json;
  if (!spellings_.empty()) RETURN_IF_ERROR(FindAsDecryptionWill());
  return Splice(json, replace);
}

absl::StatusOr<std::string_view> JsonPathEditor::Splice(std::string_view json, Replace replace) {
  std::ranges::sort(hits_, {},
                    [](const Hit& hit) { return std::pair(hit.node, hit.inside.size()); });
  matches_ = 0;
  out_.Clear();
  size_t copied = 0;
  for (auto hit = hits_.begin(); hit != hits_.end(); ++hit) {
    const std::string_view value = document_.source(hit->node);
    const auto offset = static_cast<size_t>(value.data() - json.data());
    if (offset < copied) continue;
    out_.Append(json.substr(copied, offset - copied));
    copied = offset + value.size();
    if (!hit->inside.empty()) {
      const auto elsewhere = [&](const Hit& other) { return other.node != hit->node; };
      RETURN_IF_ERROR(ReplaceInside({hit, std::find_if(hit, hits_.end(), elsewhere)}, replace));
      continue;
    }
    RETURN_IF_ERROR(replace(value, out_));
    ++matches_;
    if (purpose_ == Purpose::kEncrypt && std::ranges::count(exact_paths_, hit->path) == 0)
      exact_paths_.push_back(hit->path);
  }
  out_.Append(json.substr(copied));
  return out_.view();
}

// The hits are all in one string.
absl::Status JsonPathEditor::ReplaceInside(std::span<const Hit> hits, Replace replace) {
  const std::string_view text = document_.Text(hits.front().node, text_);
  JsonPathEditor* const inner = Open(text);
  if (inner == nullptr) {
    ++matches_;
    return replace(document_.source(hits.front().node), out_);
  }
  for (const Hit& hit : hits) inner->Find(JsonDocument::kRoot, hit.inside, false);
  ASSIGN_OR_RETURN(const std::string_view edited, inner->Splice(text, replace));
  AppendJsonString(edited, out_);
  matches_ += inner->matches_;
  return absl::OkStatus();
}

}  // namespace walpost::format
