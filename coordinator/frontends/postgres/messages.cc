#include "coordinator/frontends/postgres/messages.h"

#include <algorithm>

namespace bobbin::postgres {
namespace {

std::vector<CellFormat> readFormats(MessageReader& in) {
  std::vector<CellFormat> formats;
  for (const size_t count = in.readBigEndian<uint16_t>(); formats.size() < count;) {
    const auto code = in.readBigEndian<uint16_t>();
    if (code > 1) throw SqlError(state::kProtocolViolation, "there is no format code {}", code);
    formats.push_back(code == 1 ? CellFormat::Binary : CellFormat::Text);
  }
  return formats;
}

}  // namespace

std::string MessageReader::text() {
  std::string found(take(rest().find('\0')));
  take(1);
  return found;
}

std::optional<std::string_view> MessageReader::cell() {
  const auto size = readBigEndian<uint32_t>();
  return size == UINT32_MAX ? std::nullopt : std::optional(take(size));
}

void MessageReader::requireEnd() const {
  if (!rest().empty()) throw SqlError(state::kProtocolViolation, "a message has {} bytes after its end", rest().size());
}

ParseMessage ParseMessage::from(std::string_view body) {
  MessageReader in(body);
  ParseMessage message{in.text(), in.text()};
  for (const size_t count = in.readBigEndian<uint16_t>(); message.types.size() < count;)
    message.types.push_back(in.readBigEndian<uint32_t>());
  in.requireEnd();
  return message;
}

BindMessage BindMessage::from(std::string_view body) {
  MessageReader in(body);
  BindMessage message{in.text(), in.text()};
  const std::vector<CellFormat> formats = readFormats(in);
  const size_t count = in.readBigEndian<uint16_t>();
  if (formats.size() > 1 && formats.size() != count)
    throw SqlError(state::kProtocolViolation, "the Bind message has {} formats for {} parameters", formats.size(),
                   count);
  while (message.arguments.size() < count) {
    const std::optional<std::string_view> cell = in.cell();
    message.arguments.push_back(
        {0, formatAt(formats, message.arguments.size()), !cell, std::string(cell.value_or(""))});
  }
  message.formats = readFormats(in);
  in.requireEnd();
  return message;
}

Subject Subject::from(std::string_view body) {
  const char kind = MessageReader(body).read<char>();
  if (kind != 'S' && kind != 'P')
    throw SqlError(state::kProtocolViolation, "a message names neither a statement nor a portal");
  return {kind == 'P', onlyTextOf(body.substr(1))};
}

ExecuteMessage ExecuteMessage::from(std::string_view body) {
  MessageReader in(body);
  ExecuteMessage message{in.text()};
  if (const auto limit = in.readBigEndian<int32_t>(); limit > 0) message.mostRows = limit;
  in.requireEnd();
  return message;
}

std::string onlyTextOf(std::string_view body) {
  MessageReader in(body);
  std::string text = in.text();
  in.requireEnd();
  return text;
}

StringMap startupParametersOf(std::string_view body) {
  MessageReader in(body);
  StringMap parameters;
  for (std::string name = in.text(); !name.empty(); name = in.text()) parameters[name] = in.text();
  in.requireEnd();
  return parameters;
}

std::string terminated(std::string_view text) {
  std::string out(text);
  std::ranges::replace(out, '\0', ' ');
  return out + '\0';
}

std::string rowDescription(const std::vector<ClientColumn>& columns, const std::vector<CellFormat>& formats) {
  if (formats.size() > 1 && formats.size() != columns.size())
    throw SqlError(state::kProtocolViolation, "the Bind message has {} formats for {} columns", formats.size(),
                   columns.size());
  std::string out;
  appendBigEndian<uint16_t>(out, columns.size());
  for (size_t index = 0; index < columns.size(); ++index) {
    // It is of no table, and no column of one.
    out.append(terminated(columns[index].name)).append(sizeof(uint32_t) + sizeof(uint16_t), '\0');
    appendBigEndian<uint32_t>(out, columns[index].type);
    appendBigEndian<int16_t>(out, columns[index].size);
    appendBigEndian<int32_t>(out, columns[index].modifier);
    appendBigEndian<int16_t>(out, formatAt(formats, index) == CellFormat::Binary ? 1 : 0);
  }
  return out;
}

std::string errorFields(std::string_view severity, const SqlError& error, std::string_view sql) {
  std::string out = 'S' + terminated(severity) + 'V' + terminated(severity) + 'C' + terminated(error.code) + 'M' +
                    terminated(error.what());
  if (error.position > 0 && !sql.empty()) {
    const auto beginsCharacter = [](char byte) { return (byte & 0xC0) != 0x80; };
    out +=
        'P' + terminated(std::to_string(1 + std::ranges::count_if(sql.substr(0, error.position - 1), beginsCharacter)));
  }
  return out + '\0';
}

}  // namespace bobbin::postgres
