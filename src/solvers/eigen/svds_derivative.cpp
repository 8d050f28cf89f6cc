// The rules of `svds`, for the matrix or its adjoint, whichever is tall. The right vectors are
// eigenvectors of Aᴴ A, and each left one is A v / σ.

#include <algorithm>

#include "array/storage.hpp"
#include "autodiff/rules.hpp"
#include "core/fail.hpp"
#include "solvers/eigen/derivative.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/rearrange.hpp"

namespace tercet::detail::eigen {

namespace {

class FinishedTriplets {
 public:
  explicit FinishedTriplets(const ops::Invocation& call)
      : call_(call),
        finished_(finished_of(call)),
        operators_(call, finished_.witness),
        wide_(operators_.a().rows() < operators_.a().cols()),
        u_(*array_at(call.results, 0)),
        s_(*array_at(call.results, 1)),
        v_(adjoint(*array_at(call.results, 2))) {
    if (wide_) std::swap(u_, v_);
  }

  ops::Values pull_back(const ops::Values& cotangents) const {
    if (!operators_.are_wanted()) return {};
    operators_.require_unchanged();
    auto [of_u, of_v] = sides_of(cotangents);

    std::optional<Array> along_v;
    if (const Array* of_s = array_at(cotangents, 1)) along_v = u_ * *of_s;
    // Where a value is repeated, a second derivative is refused as it is for the vectors.
    if (!of_u && !of_v && !is_differentiated(v_)) return gradients(*along_v, v_);
    const Gram gram = gram_of(of_u.has_value());
    const Ties& ties = gram.perturbation.ties();
    if (of_u) {
      const Array share = *of_u / s_;
      add_to(along_v, without_stretch(share, ties));
      add_to(of_v, gram.a.adjoint().apply(share) * gram.unit);
    }
    if (!of_v) return gradients(*along_v, v_);
    if (const auto rates = ties.cotangent_rates(call_, cotangents, 1)) {
      const auto [rate_u, rate_v] = sides_of(*rates);
      std::optional<Array> turns;
      if (rate_u) turns = matmul(adjoint(u_), *rate_u);
      if (rate_v) add_to(turns, matmul(adjoint(v_), *rate_v));
      if (turns) add_to(along_v, matmul(u_, ties.limits(*turns - adjoint(*turns), s_)) / 2);
    }
    const Array change = gram.perturbation.pull(nullptr, &*of_v).change / gram.unit;
    add_to(along_v, gram.a.apply(change));
    return gradients(concat({*along_v, u_ * (s_ / gram.unit)}, 1), concat({v_, change}, 1));
  }

  ops::Values push_forward(const ops::Values& tangents) const {
    const implicit::Map change = operators_.push(tangents);
    if (!change) return {};
    const Gram gram = gram_of(true);
    const Array image = change(v_, wide_);
    const Array of_gram = change(u_ * (s_ / gram.unit), !wide_) / gram.unit +
                          gram.a.adjoint().apply(image / gram.unit);
    const Array of_s = real(Ranks().column_products(u_, image));
    Array of_v = gram.perturbation.push(of_gram).vectors;
    Array of_u =
        (without_stretch(image, gram.perturbation.ties()) + gram.a.apply(of_v) * gram.unit) / s_;
    if (wide_) std::swap(of_u, of_v);
    return {of_u, of_s, adjoint(of_v)};
  }

  /// See `SettleTies`.
  bool settle_ties(const ops::Values* tangents) const {
    const Ties ties = gram_of(false).perturbation.ties();
    const implicit::Map change =
        ties.any() && tangents != nullptr ? operators_.push(*tangents) : implicit::Map();
    if (!change) return ties.any();
    const Array rotation = ties.aligning_rotation(matmul(adjoint(u_), change(v_, wide_)), true);
    const Array& first = *array_at(call_.results, 0);
    const Array& last = *array_at(call_.results, 2);
    first.assign(matmul(first, rotation));
    last.assign(matmul(adjoint(rotation), last));
    return true;
  }

 private:
  /// The derivatives of the left and right vectors of the tall matrix, from those of the results.
  std::pair<std::optional<Array>, std::optional<Array>> sides_of(const ops::Values& given) const {
    const std::optional<Array> first = optional_of(array_at(given, 0));
    std::optional<Array> last;
    if (const Array* rows = array_at(given, 2)) last = adjoint(*rows);
    return wide_ ? std::pair(last, first) : std::pair(first, last);
  }

  /// `x` less the part that changes the values, and so does not move the left vectors.
  Array without_stretch(const Array& x, const Ties& ties) const {
    const Array inside = matmul(adjoint(u_), x);
    return x - matmul(u_, where(ties.mask(), inside + adjoint(inside), 0)) / 2;
  }

  /// The tall matrix is `unit` times `a`, whose squares stay in range.
  struct Gram {
    double unit;
    LinearOperator a;
    Perturbation perturbation;
  };

  Gram gram_of(bool divides) const {
    const std::vector<double> values = autodiff::stop_gradient(s_).to_vector<double>();
    const double unit = values.back() > 0 ? values.back() : 1;
    std::vector<double> residuals = finished_.residual_norms;
    for (std::size_t j = 0; j < values.size(); ++j) {
      if (divides && values[j] <= residuals[j]) {
        throw LinAlgError("svds: a singular value of zero has no derivative; ask for fewer", 0,
                          static_cast<i64>(j) + 1);
      }
      residuals[j] = residuals[j] / unit * ((2 * values[j] + residuals[j]) / unit);
    }
    const LinearOperator given = operators_.a().astype(v_.dtype());
    const LinearOperator a = (wide_ ? given.adjoint() : given) / unit;
    const Array scaled = s_ / unit;
    return {unit, a,
            Perturbation({finished_.name,
                          a.adjoint() * a,
                          {},
                          scaled * scaled,
                          v_,
                          /*hermitian=*/true,
                          residuals,
                          finished_.tol})};
  }

  ops::Values gradients(const Array& left, const Array& right) const {
    return operators_.pull({wide_ ? implicit::Outer{right, left} : implicit::Outer{left, right}});
  }

  const ops::Invocation& call_;
  const Finished& finished_;
  implicit::CallOperators operators_;
  bool wide_;
  Array u_;
  Array s_;
  Array v_;
};

}  // namespace

void keep_triplets(const OpContext& call, const Finished& finished,
                   const solvers::SingularTriplets& found) {
  keep(call, finished, {found.U, found.S, found.Vh},
       [](const ops::Invocation& open, const ops::Values* tangents) {
         return FinishedTriplets(open).settle_ties(tangents);
       });
}

const Derivative svds_derivative{[](const ops::Invocation& call, const ops::Values& cotangents) {
                                   return FinishedTriplets(call).pull_back(cotangents);
                                 },
                                 [](const ops::Invocation& call, const ops::Values& tangents) {
                                   return FinishedTriplets(call).push_forward(tangents);
                                 }};

}  // namespace tercet::detail::eigen
