#pragma once

#include <boost/asio/buffer.hpp>
#include <boost/asio/error.hpp>

#include "common/http/connection.h"
#include "common/http/message.h"
#include "common/text.h"

namespace bobbin::http {

/// Presents a Connection to Beast's blocking reads. Its failures pass through as NetworkError.
struct BeastStream {
  Connection& connection;

  template <typename Buffers>
  size_t read_some(const Buffers& buffers, boost::system::error_code& error) {
    const size_t count = read_some(buffers);
    error = count == 0 ? boost::asio::error::eof : boost::system::error_code();
    return count;
  }

  template <typename Buffers>
  size_t read_some(const Buffers& buffers) {
    const boost::asio::mutable_buffer first = *boost::asio::buffer_sequence_begin(buffers);
    return connection.readSome({static_cast<char*>(first.data()), first.size()});
  }
};

template <typename BeastFields>
Headers toHeaders(const BeastFields& fields) {
  Headers headers;
  for (const auto& field : fields) headers[toLower(field.name_string())] = field.value();
  return headers;
}

/// The header lines and the blank line after them.
inline std::string formatHeaders(const Headers& headers) {
  std::string text;
  for (const auto& [name, value] : headers) text += name + ": " + escapeControls(value) + "\r\n";
  return text + "\r\n";
}

}  // namespace bobbin::http
