// Initialization and the lock.
#include "driver/entry.h"

#include <pthread.h>

#include <atomic>
#include <cstdlib>

#include "books/pools.h"
#include "common/hardware.h"

namespace sim {
namespace {

enum class Phase { kUninitialized, kReady, kForked, kShutDown };

std::atomic<Phase> phase;
pthread_mutex_t books_mutex = PTHREAD_MUTEX_INITIALIZER;

void lock_books() { pthread_mutex_lock(&books_mutex); }
void unlock_books() { pthread_mutex_unlock(&books_mutex); }

void open_books() {
  const auto hardware = read_hardware();
  require(hardware.has_value());
  books().is_contrary = hardware->is_contrary;
  std::vector<Device>& devices = books().devices;
  for (const int board : visible_boards(*hardware)) {
    devices.push_back(
        {static_cast<CUdevice>(devices.size()), board, Capacity(hardware->bytes_per_board)});
  }
  require(!devices.empty(), CUDA_ERROR_NO_DEVICE);
  for (Device& device : devices) {
    device.primary = &books().contexts.at(books().contexts.add({&device, next_id()}));
    device.default_pool = device.current_pool = &add_pool(device);
    device.graph_pool = &add_pool(device);
    device.graph_pool->release_threshold = UINT64_MAX;
  }
}

CUresult initialize() {
  pthread_atfork(lock_books, unlock_books, [] {
    phase = Phase::kForked;
    unlock_books();
  });
  const BooksLock lock;
  const CUresult status = status_of(open_books);
  if (status != CUDA_SUCCESS) return status;
  phase = Phase::kReady;
  std::atexit([] {
    if (phase == Phase::kReady) phase = Phase::kShutDown;
  });
  return status;
}

}  // namespace

CUresult readiness() {
  switch (phase) {
    case Phase::kReady: return CUDA_SUCCESS;
    case Phase::kShutDown: return CUDA_ERROR_DEINITIALIZED;
    default: return CUDA_ERROR_NOT_INITIALIZED;
  }
}

BooksLock::BooksLock() { lock_books(); }
BooksLock::~BooksLock() { unlock_books(); }

}  // namespace sim

using namespace sim;

extern "C" {

CUresult cuInit(unsigned flags) {
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  if (phase != Phase::kUninitialized) return readiness();
  static const CUresult status = initialize();
  return status;
}

bool vramtrace_sim_is_forked() { return phase == Phase::kForked; }

}  // extern "C"
