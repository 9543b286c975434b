#include "planner/lexical/tokens.h"

#include <algorithm>
#include <charconv>

#include "common/text.h"
#include "duckdb/parser/parser.hpp"

namespace bobbin {
namespace {

bool continuesWord(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '$' || c >= 0x80; }

/// `rest` runs up to the next token, so it may end in blanks and comments.
Token quotedToken(Token::Kind kind, size_t begin, std::string_view rest) {
  Token token{kind, begin};
  size_t at = 1;
  for (; at < rest.size(); ++at) {
    if (rest[at] == rest[0]) {
      ++at;
      if (at == rest.size() || rest[at] != rest[0]) break;
    }
    token.text += rest[at];
  }
  token.end = begin + at;
  // A string may go on in the next line.
  if (rest.find('\'', at) != std::string_view::npos && kind == Token::Kind::String) token.kind = Token::Kind::Other;
  return token;
}

Token tokenAt(const duckdb::SimplifiedToken& found, std::string_view rest) {
  using enum duckdb::SimplifiedTokenType;
  using Kind = Token::Kind;
  const size_t begin = found.start;
  const auto upTo = [&](Kind kind, size_t length) {
    const std::string_view text = rest.substr(0, length);
    return Token{kind, begin, begin + text.size(), kind == Kind::Word ? toLower(text) : std::string(text)};
  };
  if (rest.starts_with('\'')) return quotedToken(Kind::String, begin, rest);
  if (rest.starts_with('"')) return quotedToken(Kind::QuotedName, begin, rest);
  if (found.type == SIMPLIFIED_TOKEN_STRING_CONSTANT) return upTo(Kind::Other, rest.size());
  const size_t word = std::ranges::find_if_not(rest, continuesWord) - rest.begin();
  if (rest.starts_with('$')) return {Kind::Parameter, begin, begin + word, std::string(rest.substr(1, word - 1))};
  const size_t unbroken = std::min({rest.find_first_of(" \t\r\n\f"), rest.find("--"), rest.find("/*")});
  if (found.type == SIMPLIFIED_TOKEN_NUMERIC_CONSTANT) return upTo(Kind::Other, unbroken);
  return word > 0 ? upTo(Kind::Word, word) : upTo(Kind::Symbol, unbroken);
}

}  // namespace

size_t Token::parameterNumber() const {
  uint16_t number = 0;
  if (kind == Kind::Parameter) std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

Tokens::Tokens(const std::string& sql) : end_{.begin = sql.size(), .end = sql.size()} {
  const std::vector<duckdb::SimplifiedToken> found = duckdb::Parser::Tokenize(sql);
  partners_.assign(found.size(), found.size());
  std::vector<size_t> open;
  for (size_t index = 0; index < found.size(); ++index) {
    const size_t next = index + 1 < found.size() ? found[index + 1].start : sql.size();
    all_.push_back(tokenAt(found[index], std::string_view(sql).substr(found[index].start, next - found[index].start)));
    if (all_.back().is("(")) open.push_back(index);
    if (!all_.back().is(")") || open.empty()) continue;
    partners_[index] = open.back();
    partners_[open.back()] = index;
    open.pop_back();
  }
}

bool Tokens::spell(size_t index, std::initializer_list<std::string_view> spellings) const {
  return std::ranges::all_of(spellings, [&](std::string_view spelling) { return (*this)[index++].is(spelling); });
}

}  // namespace bobbin
