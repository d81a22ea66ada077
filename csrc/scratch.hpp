// Uninitialised working memory for one kernel call, aligned to a cache line. Kernels allocate nothing.
#pragma once

#include <cstddef>
#include <new>

namespace hscore {

class Scratch {
 public:
  explicit Scratch(std::size_t bytes) : memory_(::operator new(bytes, kAlignment)) {}
  ~Scratch() { ::operator delete(memory_, kAlignment); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  void* data() const { return memory_; }

 private:
  static constexpr std::align_val_t kAlignment{64};
  void* memory_;
};

}  // namespace hscore
