// Checks on the arrays that the signal kernels receive. Python has made the friendly ones already; these
// keep a mistake there from becoming a wild read or write.
#pragma once

#include <pybind11/numpy.h>

#include <cstdint>
#include <initializer_list>

namespace hscore::arrays {

namespace py = pybind11;

inline void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

// Aligned values of type T, adjacent along the last axis.
template <typename T>
bool holds_rows_of(const py::array& array) {
  if (!py::isinstance<py::array_t<T>>(array) || array.ndim() == 0) return false;
  if (array.size() == 0) return true;
  constexpr py::ssize_t size = sizeof(T);
  const py::ssize_t last = array.ndim() - 1;
  return reinterpret_cast<std::uintptr_t>(array.data()) % size == 0 &&
         (array.shape(0) == 1 || array.strides(0) % size == 0) &&
         (array.shape(last) == 1 || array.strides(last) == size);
}

template <typename T>
const T* contiguous(const py::array& array, std::initializer_list<std::size_t> shape) {
  require(holds_rows_of<T>(array) && (array.flags() & py::array::c_style), "wrong dtype or layout");
  require(std::size_t(array.ndim()) == shape.size(), "wrong number of axes");
  py::ssize_t axis = 0;
  for (const std::size_t length : shape) require(std::size_t(array.shape(axis++)) == length, "wrong shape");
  return static_cast<const T*>(array.data());
}

template <typename T>
T* writable(py::array& array, std::initializer_list<std::size_t> shape) {
  contiguous<T>(array, shape);
  return static_cast<T*>(array.mutable_data());
}

}  // namespace hscore::arrays
