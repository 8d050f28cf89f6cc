#include "array/swaps.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "binding/function.hpp"
#include "tercet/operations.hpp"

namespace tercet::python {

namespace {

/// An assignment that may be the first of a swap's two.
struct FirstHalf {
  /// A weak reference to the view of the target, and what that showed before.
  nb::object view;
  Array overwritten;
  Array source;
  /// Those of the target and the source, afterwards.
  std::pair<std::uint64_t, std::uint64_t> writes;
};

struct ThreadViews {
  /// Weak references to the latest views. `x[i][:], x[j][:] = x[j], x[i]` takes three at first.
  std::array<nb::object, 3> latest{};
  std::size_t next = 0;
  std::optional<FirstHalf> half{};
};

/// Python owns it, and so frees it under the GIL when the thread ends.
ThreadViews& thread_views() {
  static const nb::handle key = nb::str("tercet.views").release();
  const auto all = nb::borrow<nb::dict>(PyThreadState_GetDict());
  if (PyObject* found = PyDict_GetItem(all.ptr(), key.ptr())) {
    return *static_cast<ThreadViews*>(PyCapsule_GetPointer(found, nullptr));
  }
  auto* views = new ThreadViews;
  all[key] = nb::capsule(views, [](void* own) noexcept { delete static_cast<ThreadViews*>(own); });
  return *views;
}

/// Frees the copy with the view that it was kept for.
nb::object watch(nb::handle view) {
  static const nb::handle forget = nb::cpp_function([](nb::handle reference) {
                                     std::optional<FirstHalf>& half = thread_views().half;
                                     if (half && half->view.is(reference)) half.reset();
                                   }).release();
  return nb::weakref(view, forget);
}

/// The latest view of `target` that is still held, if `given` is among the latest too. Each view is
/// found once, which bounds the copies that are made in vain.
nb::object take_view_of(ThreadViews& views, const Array& target, nb::handle given) {
  const auto is_given = [&](const nb::object& weak) { return weak.is_valid() && weak().is(given); };
  if (std::ranges::none_of(views.latest, is_given)) return {};
  for (std::size_t age = 0; age < views.latest.size(); ++age) {
    nb::object& weak = views.latest[(views.next + age) % views.latest.size()];
    nb::object view = weak.is_valid() ? weak() : nb::none();
    if (!view.is_none() && ops::is_same_view(*get_if<Array>(view), target)) {
      weak.reset();
      return view;
    }
  }
  return {};
}

std::pair<std::uint64_t, std::uint64_t> write_counts(const Array& a, const Array& b) {
  return {ops::write_count(a), ops::write_count(b)};
}

}  // namespace

void note_view(nb::handle view) {
  ThreadViews& views = thread_views();
  views.latest[views.next] = nb::weakref(view);
  views.next = (views.next + 1) % views.latest.size();
}

void assign_or_swap(const Array& target, const Array& values, nb::handle given) {
  ThreadViews& views = thread_views();
  const std::optional<FirstHalf> half = std::exchange(views.half, std::nullopt);
  if (half && half->view().is(given) && ops::is_same_view(target, half->source)) {
    return without_gil([&] {
      target.assign(half->writes == write_counts(values, target) ? half->overwritten : values);
    });
  }
  const bool may_swap = target.shape() == values.shape() && !ops::is_same_view(target, values);
  const nb::object view = may_swap ? take_view_of(views, target, given) : nb::object();
  if (!view.is_valid()) return without_gil([&] { target.assign(values); });
  FirstHalf first = without_gil([&] {
    Array overwritten = target.copy();
    target.assign(values);
    return FirstHalf{{}, std::move(overwritten), values, write_counts(target, values)};
  });
  first.view = watch(view);
  views.half = std::move(first);
}

}  // namespace tercet::python
