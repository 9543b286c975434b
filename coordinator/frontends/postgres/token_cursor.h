#pragma once

#include "common/text.h"
#include "coordinator/frontends/postgres/copy_formats.h"
#include "planner/lexical/tokens.h"

namespace bobbin::postgres {

/// Walks the tokens of one statement. Calls that demand something throw a syntax error.
class TokenCursor {
 public:
  TokenCursor(const std::string& sql, const Tokens& tokens, size_t first, size_t end)
      : sql_(sql), tokens_(tokens), at_(first), end_(end) {}

  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, end_)]; }
  bool isAtEnd() const { return at_ >= end_; }
  const Token& next() {
    if (isAtEnd()) refuse();
    return tokens_[at_++];
  }

  bool accept(std::initializer_list<std::string_view> spellings) {
    if (!tokens_.spell(at_, spellings)) return false;
    at_ += spellings.size();
    return true;
  }
  bool accept(std::string_view spelling) { return accept({spelling}); }
  void expect(std::string_view spelling) {
    if (!accept(spelling)) refuse();
  }
  void expectEnd() const {
    if (!isAtEnd()) refuse();
  }

  std::string name() {
    if (!peek().isName()) refuse();
    return next().text;
  }
  /// A string, a word or a number.
  std::string value() {
    const std::string sign = accept("-") ? "-" : "";
    if (peek().kind == Token::Kind::Symbol || peek().kind == Token::Kind::Parameter) refuse();
    const Token& token = next();
    const bool isEscaped = token.kind == Token::Kind::Other && toLower(token.text).starts_with("e'");
    return isEscaped ? withoutBackslashes(token.text.substr(2, token.text.rfind('\'') - 2)) : sign + token.text;
  }

  /// Steps over the parentheses that open here, and gives what they hold.
  TokenCursor inside() {
    const size_t close = tokens_.partnerOf(at_);
    if (close >= end_) TokenCursor(sql_, tokens_, end_, end_).refuse();
    return {sql_, tokens_, std::exchange(at_, close + 1) + 1, close};
  }

  /// As written, from here to where `later` stands, or to the end.
  std::string textUpTo(const TokenCursor& later) const {
    return sql_.substr(peek().begin, later.peek().begin - peek().begin);
  }
  std::string rest() const { return textUpTo({sql_, tokens_, end_, end_}); }

  [[noreturn]] void refuse() const {
    if (isAtEnd()) throw SqlError(state::kSyntax, "syntax error at end of input").at(peek().begin);
    throw SqlError(state::kSyntax, "syntax error at or near \"{}\"",
                   sql_.substr(peek().begin, peek().end - peek().begin))
        .at(peek().begin);
  }

 private:
  const std::string& sql_;
  const Tokens& tokens_;
  size_t at_;
  size_t end_;
};

}  // namespace bobbin::postgres
