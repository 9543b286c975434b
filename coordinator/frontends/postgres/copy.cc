#include "coordinator/frontends/postgres/copy.h"

#include "coordinator/frontends/postgres/rows.h"

namespace bobbin::postgres {
namespace {

/// Each batch is one INSERT, and so one job.
constexpr size_t kBatchBytes = 16 * kMiB;

void announceCopy(Channel& channel, char type, const CopyOptions& options, size_t columns) {
  const bool isBinary = options.format == CopyOptions::Format::Binary;
  std::string body(1, isBinary ? 1 : 0);
  appendBigEndian<uint16_t>(body, columns);
  for (size_t column = 0; column < columns; ++column) appendBigEndian<uint16_t>(body, isBinary ? 1 : 0);
  channel.send(type, body);
}

uint64_t copyOut(const CopyCommand& copy, std::vector<ClientValue> arguments, Channel& channel,
                 StatementRunner& runner) {
  const CopyOptions& options = copy.options;
  const bool isBinary = options.format == CopyOptions::Format::Binary;
  StatementResult result =
      runner.run(copy.query, {.arguments = std::move(arguments), .formats = {options.cellFormat()}});
  const std::vector<ClientColumn> columns = result.reply.report.columns;
  if (columns.empty()) throw SqlError(state::kNotSupported, "the statement in COPY gives no rows");
  Rows rows(std::move(result), false);
  announceCopy(channel, 'H', options, columns.size());
  // Drivers expect the binary header in one message with the first row.
  std::string data(isBinary ? kBinaryCopyHeader : "");
  const auto send = [&] {
    channel.send('d', data);
    data.clear();
  };
  if (options.hasHeader) {
    std::vector<std::optional<std::string_view>> names;
    std::ranges::transform(columns, std::back_inserter(names), &ClientColumn::name);
    appendCopyLine(data, names, options);
    send();
  }
  while (const auto row = rows.next()) {
    runner.requireNotCancelled();
    isBinary ? void(data += Rows::bodyOf(*row)) : appendCopyLine(data, Rows::cellsOf(*row), options);
    send();
  }
  if (isBinary) channel.send('d', data.append(kBinaryCopyTrailer));
  channel.send('c');
  return rows.position() - 1;
}

uint64_t copyIn(const CopyCommand& copy, Channel& channel, StatementRunner& runner) {
  const std::vector<ClientColumn> columns =
      runner.run(copy.query, {.purpose = ClientRequest::Purpose::Describe}).reply.report.columns;
  const Sql insert{fmt::format("INSERT INTO {} SELECT * FROM {}()", copy.target, kUploadFunction)};
  announceCopy(channel, 'G', copy.options, columns.size());
  channel.flush();
  CopyReader reader(copy.options, columns.size());
  uint64_t count = 0;
  for (bool isDone = false; !isDone;) {
    const Message message = channel.receive();
    runner.requireNotCancelled();
    if (message.type == 'f') throw SqlError(state::kCancelled, "COPY from stdin failed: {}", onlyTextOf(message.body));
    // A driver may send Flush and Sync before it knows that the statement is a COPY.
    if (std::string_view("dcHS").find(message.type) == std::string_view::npos)
      throw SqlError(state::kProtocolViolation, "a message of the type {} came in the middle of a COPY", message.type)
          .fatal();
    if (message.type == 'd') reader.add(message.body);
    isDone = message.type == 'c';
    if (isDone) reader.finish();
    if (reader.bytesReady() >= (isDone ? 1 : kBatchBytes))
      count += runner.run(insert, {.upload = {columns, copy.options.cellFormat(), reader.takeCells()}})
                   .reply.report.rowsChanged;
  }
  return count;
}

}  // namespace

uint64_t runCopy(const CopyCommand& copy, std::vector<ClientValue> arguments, Channel& channel,
                 StatementRunner& runner) {
  return copy.target.empty() ? copyOut(copy, std::move(arguments), channel, runner) : copyIn(copy, channel, runner);
}

}  // namespace bobbin::postgres
