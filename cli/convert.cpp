#include "commands.hpp"
#include "outputs.hpp"
#include "tercet/error.hpp"

namespace tercet::cli {

Report run_convert(const Arguments& arguments) {
  const bool second_file = arguments.inputs.size() == 2;
  if (second_file == !arguments.output.empty()) {
    throw ArgumentError("convert needs one output: a second file, or -o FILE");
  }
  const std::string& output = second_file ? arguments.inputs[1] : arguments.output;
  if (output.empty()) throw ArgumentError("the output's name is empty");
  const Outputs outputs(output);
  if (arguments.sparse && outputs.dense_only()) {
    throw ArgumentError(
        output + ": this format holds no sparse matrix (use .mtx or .npz, or drop --sparse)");
  }

  Matrix a = load(arguments, arguments.inputs[0], Format::coo);
  // SciPy users expect CSR, unless its offsets would dwarf the entries.
  if (auto* b = std::get_if<SparseMatrix>(&a); b != nullptr && b->rows() <= 16 * b->nnz())
    *b = b->asformat(Format::csr);
  if (arguments.dense || outputs.dense_only()) {
    a = to_dense(a);
  } else if (arguments.sparse && std::holds_alternative<Array>(a)) {
    a = sparse::from_dense(std::get<Array>(a));
  }
  Report report;
  describe(report, a);
  outputs.write(report, {a}, {.compressed = arguments.compress});
  return report;
}

}  // namespace tercet::cli
