// An axis is a character of a string: its letter, or for those of an ellipsis a code below the
// letters, counted from the last so that they line up as in broadcasting.

#include "tercet/contraction.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <string>

#include "array/storage.hpp"
#include "core/fail.hpp"
#include "matmul/row_dots.hpp"
#include "op/apply.hpp"
#include "reduction/reduce.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"

namespace tercet {

using namespace detail;

namespace {

using Labels = std::string;
using Path = std::vector<std::pair<int, int>>;

/// Trying every order of this many operands takes 180 orders; one more would take 2,700.
constexpr int most_exhaustive = 5;

/// With this many rows, each product of a batch is about as efficient as one of all the rows.
constexpr i64 least_slab_rows = 64;
/// From this size in each dimension, a product reads an operand so often that it repays a copy into
/// contiguous rows or columns.
constexpr i64 least_repacked = 16;

bool has(std::string_view labels, char label) { return labels.find(label) != Labels::npos; }

/// Each of `labels`, once, that is in `others`, or that is not.
Labels filtered(std::string_view labels, std::string_view others, bool inside = true) {
  Labels kept;
  for (const char label : labels) {
    if (has(others, label) == inside && !has(kept, label)) kept += label;
  }
  return kept;
}

Labels ellipsis_labels(i64 count) {
  Labels labels;
  for (; count > 0; --count) labels += static_cast<char>(count);
  return labels;
}

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
  std::array<i64, 128> sizes{};

  Shape shape_of(std::string_view labels) const {
    Shape shape;
    for (const unsigned char label : labels) shape.push_back(sizes[label]);
    return shape;
  }
  i64 count_of(std::string_view labels) const { return checked_element_count(shape_of(labels), 1); }
  /// As a float, which cannot overflow.
  double volume_of(std::string_view labels) const {
    double volume = 1;
    for (const unsigned char label : labels) volume *= static_cast<double>(sizes[label]);
    return volume;
  }
};

/// Checks a term, and gives it without its ellipsis and where that was.
std::pair<Labels, std::size_t> split_term(Labels term, std::string_view subscripts) {
  const std::size_t ellipsis = term.find("...");
  if (ellipsis != Labels::npos) term.erase(ellipsis, 3);
  for (const char c : term) {
    if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) continue;
    fail("einsum: '{}' is malformed; a term has letters and at most one '...'", subscripts);
  }
  return {term, ellipsis};
}

Equation parse(std::string_view subscripts, const std::vector<Shape>& shapes) {
  std::string text(subscripts);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  const std::string inputs = text.substr(0, arrow);
  const auto terms = std::ranges::count(inputs, ',') + 1;
  if (terms != std::ssize(shapes)) {
    fail("einsum: '{}' has {} terms, for {} operands", subscripts, terms, shapes.size());
  }

  Equation equation;
  equation.sizes.fill(1);
  Labels all;
  i64 widest = 0;
  std::size_t start = 0;
  for (const Shape& shape : shapes) {
    const std::string term = inputs.substr(start, inputs.find(',', start) - start);
    start += term.size() + 1;
    auto [labels, ellipsis] = split_term(term, subscripts);
    const i64 unnamed = shape.size() - std::ssize(labels);
    if (unnamed < 0 || (unnamed > 0 && ellipsis == Labels::npos)) {
      fail("einsum: the term '{}' does not fit shape {}", term, shape);
    }
    if (unnamed > 0) labels.insert(ellipsis, ellipsis_labels(unnamed));
    widest = larger(widest, unnamed);
    for (int d = 0; d < shape.size(); ++d) {
      i64& size = equation.sizes[static_cast<unsigned char>(labels[d])];
      const i64 own = shape[static_cast<int>(labels.find(labels[d]))];
      if (own != shape[d] || (size != 1 && own != 1 && size != own)) {
        fail("einsum: axis {} of '{}', of shape {}, has size {} elsewhere", d, term, shape,
             own != shape[d] ? own : size);
      }
      if (own != 1) size = own;
    }
    all += labels;
    equation.inputs.push_back(labels);
  }

  if (arrow == Labels::npos) {
    equation.output = ellipsis_labels(widest);
    for (char label = 'A'; label <= 'z'; ++label) {
      if (std::ranges::count(all, label) == 1) equation.output += label;
    }
    return equation;
  }
  auto [output, ellipsis] = split_term(text.substr(arrow + 2), subscripts);
  if (filtered(output, all) != output) {
    fail("einsum: the output of '{}' repeats a letter, or has one that no operand has", subscripts);
  }
  if (widest > 0) {
    if (ellipsis == Labels::npos) fail("einsum: the output of '{}' needs '...'", subscripts);
    output.insert(ellipsis, ellipsis_labels(widest));
  }
  equation.output = output;
  return equation;
}

/// The labels that something else needs once terms `i` and `j` are gone.
Labels needed_beyond(const Equation& equation, const std::vector<Labels>& terms, int i, int j) {
  Labels needed = equation.output;
  for (int k = 0; k < std::ssize(terms); ++k) {
    if (k != i && k != j) needed += terms[k];
  }
  return needed;
}

template <class T>
void replace_pair(std::vector<T>& items, int i, int j, T result) {
  items.erase(items.begin() + j);
  items.erase(items.begin() + i);
  items.push_back(std::move(result));
}

struct Plan {
  double cost = 0;
  Path path{};
};

Plan plan_order(const Equation& equation, const std::vector<Labels>& terms) {
  const auto count = static_cast<int>(terms.size());
  if (count < 2) return {};
  const auto starting_with = [&](int i, int j) {
    const Labels both = terms[i] + terms[j];
    std::vector<Labels> rest = terms;
    replace_pair(rest, i, j, filtered(both, needed_beyond(equation, terms, i, j)));
    Plan plan = plan_order(equation, rest);
    plan.cost += equation.volume_of(filtered(both, both));
    plan.path.insert(plan.path.begin(), {i, j});
    return plan;
  };
  // The greedy choice shares an axis if it can, and shrinks the operands most.
  const auto score = [&](int i, int j) {
    if (count <= most_exhaustive) return std::pair(false, starting_with(i, j).cost);
    const Labels result = filtered(terms[i] + terms[j], needed_beyond(equation, terms, i, j));
    return std::pair(
        filtered(terms[i], terms[j]).empty(),
        equation.volume_of(result) - equation.volume_of(terms[i]) - equation.volume_of(terms[j]));
  };
  std::pair best(0, 1);
  std::pair best_score(true, std::numeric_limits<double>::infinity());
  for (int j = 1; count > 2 && j < count; ++j) {
    for (int i = 0; i < j; ++i) {
      const auto own = score(i, j);
      if (own >= best_score) continue;
      best_score = own;
      best = {i, j};
    }
  }
  return starting_with(best.first, best.second);
}

/// Each operand's labels, once each, without those of size 1, which broadcast.
std::vector<Labels> proper_terms(const Equation& equation, const std::vector<Shape>& shapes) {
  std::vector<Labels> terms(shapes.size());
  for (std::size_t k = 0; k < shapes.size(); ++k) {
    for (int d = 0; d < shapes[k].size(); ++d) {
      const char label = equation.inputs[k][d];
      if (shapes[k][d] != 1 && !has(terms[k], label)) terms[k] += label;
    }
  }
  return terms;
}

/// A view of `x` with the axes `to`. A label that `from` repeats gives a diagonal, and one that is
/// left out has size 1.
Array arranged(const Equation& equation, const Array& x, const Labels& from, const Labels& to) {
  Strides strides;
  for (const char label : to) {
    strides.push_back(0);
    for (int d = 0; d < x.ndim(); ++d) strides[-1] += from[d] == label ? x.strides()[d] : 0;
  }
  return view_of(x, equation.shape_of(to), strides);
}

/// Sums the axes that are not `needed`, and takes them out of `labels`.
Array sum_others(const Array& x, Labels& labels, const Labels& needed) {
  Axes axes;
  for (int d = 0; d < x.ndim(); ++d) {
    if (!has(needed, labels[d])) axes.push_back(d);
  }
  labels = filtered(labels, needed);
  return axes.empty() ? x : sum(x, {.axis = axes}).astype(x.dtype());
}

/// `a` [batch, m, k] times `b` [batch, k, n].
Array batched_product(const Array& a, const Array& b) {
  if (a.shape()[2] == 1) return a * b;
  if (a.shape()[1] != 1 || b.shape()[2] != 1) return matmul(a, b);
  return expand_dims(vecdot(is_complex(a.dtype()) ? conj(a) : a, b.mT()), 2);
}

/// An operand of a product, with a label for each axis.
struct Term {
  const Equation& equation;
  Array values;
  Labels labels;

  i64 stride_of(char label) const {
    return std::abs(values.strides()[static_cast<int>(labels.find(label))]);
  }
  /// From the outermost in memory to the innermost, so that neighbours can be joined in a view.
  Labels ordered(Labels some) const {
    std::ranges::stable_sort(some, std::greater(), [&](char label) { return stride_of(label); });
    return some;
  }

  Shape shape_as(const Labels& batch, const Labels& rows, const Labels& cols) const {
    return {equation.count_of(batch), equation.count_of(rows), equation.count_of(cols)};
  }
  std::optional<Strides> strides_as(const Labels& batch, const Labels& rows,
                                    const Labels& cols) const {
    const Labels order = Labels(batch).append(rows).append(cols);
    Strides strides;
    for (const char label : order) {
      strides.push_back(values.strides()[static_cast<int>(labels.find(label))]);
    }
    return reshaped_strides(equation.shape_of(order), strides, shape_as(batch, rows, cols));
  }

  /// A batch of matrices. If it takes a copy, the innermost axis stays so, which spares a
  /// transpose.
  Array matrices(const Labels& batch, const Labels& rows, const Labels& cols, bool is_large) const {
    const auto laid_out = [&](const Labels& outer, const Labels& inner) {
      return arranged(equation, values, labels, Labels(batch).append(outer).append(inner));
    };
    const std::optional<Strides> strides = strides_as(batch, rows, cols);
    if (strides && (!is_large || (*strides)[1] == 1 || (*strides)[2] == 1)) {
      return reshape(laid_out(rows, cols), shape_as(batch, rows, cols));
    }
    if (!rows.empty() && !cols.empty() && stride_of(rows.back()) < stride_of(cols.back())) {
      return reshape(laid_out(cols, rows).copy(), shape_as(batch, cols, rows)).mT();
    }
    return reshape(laid_out(rows, cols).copy(), shape_as(batch, rows, cols));
  }

  /// Takes the first of the labels `free` away, if as a batch they spare the operand a copy.
  Labels take_slabs(Labels& free, const Labels& inner) const {
    for (std::size_t count = 0; count < free.size(); ++count) {
      Labels slabs = free.substr(0, count);
      const Labels rest = free.substr(count);
      if (equation.count_of(rest) < least_slab_rows) break;
      if (!strides_as(slabs, rest, inner)) continue;
      free = rest;
      return slabs;
    }
    return {};
  }
};

/// Sums over the labels that the two share, but for those that are `needed`.
std::pair<Array, Labels> product_of(const Term& a, const Term& b, const Labels& needed) {
  const Equation& equation = a.equation;
  const bool a_leads = a.values.size() >= b.values.size();
  const Term& large = a_leads ? a : b;
  const Labels shared = large.ordered(filtered(a.labels, b.labels));
  const Labels batch = filtered(shared, needed);
  const Labels inner = filtered(shared, needed, false);
  Labels left = a.ordered(filtered(a.labels, shared, false));
  Labels right = b.ordered(filtered(b.labels, shared, false));
  const bool is_large = std::min({equation.volume_of(left), equation.volume_of(inner),
                                  equation.volume_of(right)}) >= least_repacked;
  // The other operand is repeated for each slab, and so would its gradient be.
  const Labels slabs =
      batch.empty() && !observed() ? large.take_slabs(a_leads ? left : right, inner) : Labels();
  const Array product =
      batched_product(a.matrices(a_leads ? batch + slabs : batch, left, inner, is_large),
                      b.matrices(a_leads ? batch : batch + slabs, inner, right, is_large));
  const Labels labels = Labels(batch).append(slabs).append(left).append(right);
  return {reshape(product, equation.shape_of(labels)), labels};
}

Array contract(const Equation& equation, const std::vector<Array>& operands) {
  std::vector<Shape> shapes;
  DType dtype = operands[0].dtype();
  for (const Array& x : operands) {
    shapes.push_back(x.shape());
    dtype = result_type(dtype, x.dtype());
  }
  std::vector<Labels> terms = proper_terms(equation, shapes);
  std::vector<Array> values;
  values.reserve(operands.size());
  for (std::size_t k = 0; k < operands.size(); ++k) {
    values.push_back(arranged(equation, operands[k], equation.inputs[k], terms[k]).astype(dtype));
  }
  for (const auto& [i, j] : plan_order(equation, terms).path) {
    const Labels needed = needed_beyond(equation, terms, i, j);
    const Array a = sum_others(values[i], terms[i], needed + terms[j]);
    const Array b = sum_others(values[j], terms[j], needed + terms[i]);
    const auto [product, labels] =
        product_of({equation, a, terms[i]}, {equation, b, terms[j]}, needed);
    replace_pair(values, i, j, product);
    replace_pair(terms, i, j, labels);
  }
  const Array result = sum_others(values[0], terms[0], equation.output);
  return arranged(equation, result, terms[0], equation.output);
}

const Composite einsum_op("einsum", [](Samples& s) {
  einsum("ij,jk,k->i", {s.matrix(3, 4), s.matrix(4, 2), s.vector(2)});
});
const Composite tensordot_op("tensordot",
                             [](Samples& s) { tensordot(s.array({2, 3, 4}), s.array({3, 4, 2})); });
const Composite vecdot_op("vecdot", [](Samples& s) { vecdot(s.matrix(), s.vector()); });

}  // namespace

Array einsum(std::string_view subscripts, const std::vector<Array>& operands) {
  return apply(einsum_op, {operands}, [&] {
    std::vector<Shape> shapes(operands.size());
    std::ranges::transform(operands, shapes.begin(), &Array::shape);
    return contract(parse(subscripts, shapes), operands);
  });
}

Path einsum_path(std::string_view subscripts, const std::vector<Shape>& shapes) {
  const Equation equation = parse(subscripts, shapes);
  return plan_order(equation, proper_terms(equation, shapes)).path;
}

Array tensordot(const Array& a, const Array& b, const Axes& a_axes, const Axes& b_axes) {
  return apply(tensordot_op, {a, b}, [&] {
    reduced_axes("tensordot", a_axes, a.ndim());
    reduced_axes("tensordot", b_axes, b.ndim());
    if (a_axes.size() != b_axes.size()) {
      fail("tensordot: cannot pair the axes {} with {}", a_axes, b_axes);
    }
    Equation equation;
    char next = 'A';
    for (const Shape& shape : {a.shape(), b.shape()}) {
      Labels& labels = equation.inputs.emplace_back();
      for (const i64 size : shape) {
        equation.sizes[static_cast<unsigned char>(next)] = size;
        labels += next++;
      }
    }
    Labels& left = equation.inputs[0];
    Labels& right = equation.inputs[1];
    for (int k = 0; k < a_axes.size(); ++k) {
      const int i = normalize_axis("tensordot", a_axes[k], a.ndim());
      const int j = normalize_axis("tensordot", b_axes[k], b.ndim());
      if (a.shape()[i] != b.shape()[j]) {
        fail("tensordot: axis {} of {} and axis {} of {} differ in size", i, a.shape(), j,
             b.shape());
      }
      right[j] = left[i];
    }
    equation.output = filtered(left, right, false) + filtered(right, left, false);
    return contract(equation, {a, b});
  });
}

Array tensordot(const Array& a, const Array& b, int count) {
  if (count < 0 || count > lesser(a.ndim(), b.ndim())) {
    fail("tensordot: cannot contract {} axes of {} and {}", count, a.shape(), b.shape());
  }
  Axes last;
  Axes first;
  for (int d = 0; d < count; ++d) {
    last.push_back(d - count);
    first.push_back(d);
  }
  return tensordot(a, b, last, first);
}

Array vecdot(const Array& a, const Array& b, int axis) {
  return apply(vecdot_op, {a, b}, [&] {
    const DType dtype = result_type(a.dtype(), b.dtype());
    const auto with_axis_last = [&](const Array& x) {
      const int along = normalize_axis("vecdot", axis, x.ndim());
      Axes order;
      for (int d = 0; d < x.ndim(); ++d)
        order.push_back(d + 1 == x.ndim() ? along : d + int{d >= along});
      return permute_dims(x, order).astype(is_floating(dtype) ? sum_dtype(dtype) : dtype);
    };
    const Array left = with_axis_last(a);
    const Array right = with_axis_last(b);
    if (left.shape()[-1] != right.shape()[-1] || !try_broadcast(left.shape(), right.shape())) {
      fail("vecdot: shapes {} and {} do not fit along axis {}", a.shape(), b.shape(), axis);
    }
    if (const auto dots = try_row_dots(left, right)) return dots->astype(dtype);
    return sum((is_complex(a.dtype()) ? conj(left) : left) * right, {.axis = Axes{-1}})
        .astype(dtype);
  });
}

}  // namespace tercet
