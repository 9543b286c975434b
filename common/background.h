#pragma once

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "common/log.h"

namespace bobbin {

/// Its destructor drops the work that has not begun, so an owner that needs all of it done calls `join` first.
using ThreadPool = boost::asio::thread_pool;

/// Runs `work` on the pool. An exception from it is logged, where Asio would end the process.
template <typename Work>
void inBackground(ThreadPool& pool, Work work) {
  boost::asio::post(pool, [work = std::move(work)]() mutable {
    try {
      work();
    } catch (const std::exception& error) {
      log::warn("background work failed", {{"error", error.what()}});
    }
  });
}

}  // namespace bobbin
