// The way into the books for every driver function.
#pragma once

#include <new>

#include "books/refusal.h"

namespace sim {

// An error before cuInit, in the forked child of a process that called it, and after the exit
// handler that it registers.
CUresult readiness();

struct BooksLock {
  BooksLock();
  ~BooksLock();
  BooksLock(const BooksLock&) = delete;
  BooksLock& operator=(const BooksLock&) = delete;
};

template <class Body>
CUresult status_of(Body body) noexcept {
  try {
    body();
    return CUDA_SUCCESS;
  } catch (const Refusal& refusal) {
    return refusal.status;
  } catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

// Runs `body` with the books locked.
template <class Body>
CUresult serve(Body body) noexcept {
  if (const CUresult status = readiness()) return status;
  return status_of([&] {
    const BooksLock lock;
    body();
  });
}

}  // namespace sim
