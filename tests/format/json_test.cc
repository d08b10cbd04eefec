#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "format/json_path.h"
#include "format/json_text.h"
#include "format/key_file.h"

namespace walpost::format {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using Texts = std::vector<std::pair<std::string, std::string>>;

// Test expectations write ' for ".
std::string Json(const std::string& text) { return absl::StrReplaceAll(text, {{"'", "\""}}); }

std::string Show(const absl::Status& status) {
  return (ConfigError.Is(status)     ? "config error: "
          : Undeliverable.Is(status) ? "undeliverable: "
                                     : "") +
         OneLine(status);
}

TEST(JsonTextTest, FindsTheFirstSpecialByteAtEveryOffsetOfAWord) {
  for (int byte = 0; byte < 256; ++byte) {
    const bool special = byte < ' ' || byte == '"' || byte == '\\' || byte >= 0xF0;
    for (int at = 0; at < 19; ++at) {
      std::vector<char> text(19, 'a');
      text[at] = static_cast<char>(byte);
      ASSERT_EQ(FindSpecialByte(text.data(), text.data() + 19) - text.data(), special ? at : 19)
          << byte;
    }
  }
}

TEST(JsonTextTest, DecodesEscapesAndMarksUnpairedSurrogates) {
  for (const auto& [token, text] : Texts{
           {R"("")", ""},
           {R"("\"\\\/\b\f\n\r\t")", "\"\\/\b\f\n\r\t"},
           {R"("\u0041\u00e9\u20AC")", "Aé€"},
           {R"("\ud83d\ude00")", "😀"},
           {R"("\ud83dx\ude00")", "?x?"},
           {R"("\ud83d\u0041")", "?A"},
           {R"("\ud83d")", "?"},
       }) {
    Buffer out;
    AppendDecodedJsonString(token, out);
    EXPECT_EQ(out.view(), text) << token;
  }
}

TEST(JsonDocumentTest, KeepsEachValuesOwnBytesAndFindsTheLastOfAName) {
  const std::string text = Json(R"({'n': 1, 'big': 1.50e400, 'list': [ 1,2 ], '\u006e': 'a\tb'})");
  JsonDocument json;
  ASSERT_EQ(json.Parse(text), JsonDocument::Outcome::kParsed);
  for (const auto& [name, value] :
       Texts{{"big", "1.50e400"}, {"list", "[ 1,2 ]"}, {"n", "a\tb"}, {"N", ""}}) {
    EXPECT_EQ(json.TextOf(JsonDocument::kRoot, name), value) << name;
  }
}

TEST(JsonDocumentTest, RefusesEveryTruncationWithoutReadingPastIt) {
  const std::string text = Json(R"({'a': [true, null, -1.5e+3, 'x\u00e9\n'], 'long name': {}})");
  for (size_t size = 1; size <= text.size(); ++size) {
    // A block of just this size lets the address sanitizer see one byte too many.
    const std::vector<char> cut(text.data(), text.data() + size);
    EXPECT_EQ(JsonDocument().Parse({cut.data(), size}) == JsonDocument::Outcome::kParsed,
              size == text.size())
        << size;
  }
}

TEST(FieldPathTest, EverySpellingGivesTheSameSteps) {
  for (const auto& [written, steps] : Texts{
           {" $.card.number ", "card.number"},
           {R"(['card']["number"])", "card.number"},
           {"items[].sku", "items[*].sku"},
           {"items.*.sku", "items[*].sku"},
           {"$[12].a", "[12].a"},
           {"['a.b'].c", R"(["a.b"].c)"},
           {R"(['a"]'])", R"(['a"]'])"},
           {"['*']", R"(["*"])"},
           {"$ref", R"(["$ref"])"},
       }) {
    const absl::StatusOr<FieldPath> path = FieldPath::Parse(written);
    ASSERT_TRUE(path.ok()) << written;
    std::string spelled;
    for (const FieldPath::Step& step : path->steps) AppendStep(step, spelled);
    EXPECT_EQ(spelled, steps);
  }
}

TEST(JsonPathTest, ReplacesWhatPathsFindAndNothingElse) {
  const auto edit = [](const std::vector<std::string>& paths, const std::string& json) {
    absl::StatusOr<JsonPathEditor> editor =
        JsonPathEditor::Create(paths, JsonPathEditor::Purpose::kRedact, "body");
    if (!editor.ok()) return Show(editor.status());
    const std::string text = Json(json);
    const auto edited = editor->Edit(text, [](std::string_view, Buffer& out) {
      out.Append('X');
      return absl::OkStatus();
    });
    return edited.ok() ? std::string(*edited) : Show(edited.status());
  };
  EXPECT_EQ(edit({"a.b"}, " {'a' : {'b': [1], 'c': 1.50}} "),
            Json(" {'a' : {'b': X, 'c': 1.50}} "));
  EXPECT_EQ(edit({"$.a"}, "{'a':1,'\\u0061':2,'A':3}"), Json("{'a':X,'\\u0061':X,'A':X}"));
  for (const char* path : {"l.s", "l[*].s", "l[].s", "*.s", "$['l'].s"}) {
    EXPECT_EQ(edit({path}, "{'l':[{'s':1},2,{'s':null}]}"), Json("{'l':[{'s':X},2,{'s':X}]}"));
  }
  EXPECT_EQ(edit({"[1]", R"(["a.b"])"}, "[{'a.b':0},1]"), Json("[{'a.b':X},X]"));
  EXPECT_EQ(edit({"a.b", "a", "a", "nope"}, "{'a':{'b':1}}"), Json("{'a':X}"));
  for (const char* path : {"body.a", "$.Body['a']", "body[\"a\"]"})
    EXPECT_EQ(edit({path}, "{'a':1,'b':2,'body':{'a':3}}"), Json("{'a':X,'b':2,'body':{'a':X}}"));
  for (const char* path : {"body", "$"})
    EXPECT_EQ(edit({path}, "{'a':1,'b':2}"), Json("{'a':X,'b':X}"));
  EXPECT_EQ(edit({"['body']"}, "{'a':1,'body':2}"), Json("{'a':1,'body':X}"));
  EXPECT_EQ(edit({"a_b"}, "{'aB':1,'A-B':2,'_ab':3,'abc':4,'a':5}"),
            Json("{'aB':X,'A-B':X,'_ab':X,'abc':4,'a':5}"));
  EXPECT_EQ(edit({"номер_карты"}, "{'НомерКарты':1,'номер':2}"),
            Json("{'НомерКарты':X,'номер':2}"));
  EXPECT_EQ(edit({"s.a", "s.b"}, R"({"s":"{\"a\":1,\"B\":2,\"c\":3}"})"),
            R"({"s":"{\"a\":X,\"B\":X,\"c\":3}"})");
  EXPECT_EQ(edit({"*.a"}, R"({"cut":"{\"a\": 1, \"b","note":"[a] note"})"),
            R"({"cut":X,"note":"[a] note"})");
  EXPECT_THAT(edit({"a"}, "'text'"), StartsWith("undeliverable"));
  EXPECT_THAT(edit({"a"}, "{"), StartsWith("undeliverable"));
  for (const char* bad : {"", "$.", "a..b", "a.", "a[", "a[x]", "a]", "a,b", "/a/b", "['a]"}) {
    EXPECT_THAT(edit({bad}, "{}"), StartsWith("config error")) << bad;
  }
}

TEST(KeySetTest, ReadsFilesAsUsersSaveThemAndShowsNoSecret) {
  const auto jwk = [](const std::string& id) {
    return R"({"kty":"oct","kid":")" + id + R"(","k":")" + std::string(42, 'a') + R"(A"})";
  };
  const std::string key = jwk("one");
  EXPECT_TRUE(ParseKeySet("\xEF\xBB\xBF{\r\n\"keys\": [" + key + "]}\r\n\r\n").ok());
  EXPECT_TRUE(ParseKeySet(R"({"kty":"oct","kid":1,"k":")" + std::string(42, '/') + "8=\"}").ok());
  const std::vector<std::pair<std::string, std::string>> cases = {
      {key + ",", "not valid JSON"},
      {std::string("{\0}\0", 4), "UTF-16"},
      {R"({"keys":[]})", "holds no key"},
      {R"({"kty":"RSA"})", "not a symmetric key"},
      {jwk(""), "kid"},
      {R"({"kty":"oct","kid":"a","k":"aaaaaaaa"})", "32 bytes"},
      {R"({"keys":[)" + key + "," + key + "]}", "two keys"},
  };
  for (const auto& [text, problem] : cases) {
    EXPECT_THAT(Show(ParseKeySet(text).status()),
                AllOf(HasSubstr(problem), Not(HasSubstr("aaaa"))));
  }
}

}  // namespace
}  // namespace walpost::format
