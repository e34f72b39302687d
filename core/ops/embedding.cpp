#include <wick/core/ops/support.hpp>

namespace wick {

// y[n] = table[indices[n]]        dtable[r] = Σ dy[n] over the n that chose row r
Tensor embedding(const Tensor& indices, const Tensor& table) {
  if (is_traced()) return traced("embedding", embedding, indices, table);
  require_operands("embedding", {table});
  require_same_device("embedding", {indices, table});
  require(indices.dtype() == DType::int64, "embedding: the indices are {}, not int64",
          to_string(indices.dtype()));
  require(table.dim() == 2, "embedding: the table is {}, not a matrix", table.shape());

  const Tensor rows = alias(indices, {indices.numel()});
  const Tensor found = empty_like(table, {rows.numel(), table.size(1)});
  launch<&Backend::gather_rows>(table.device(), view(table), view(rows), view(found));

  Shape shape = indices.shape();
  shape.push_back(table.size(1));
  return record("embedding", alias(found, shape), {table},
                [rows = save(rows), table_shape = table.shape()](const Tensor& dy) {
                  const Tensor drows = alias(dy, {rows->numel(), table_shape[1]});
                  const Tensor dtable = empty_like(dy, table_shape);
                  launch<&Backend::scatter_rows>(dy.device(), view(drows), view(*rows),
                                                 view(dtable));
                  return Gradients{dtable};
                });
}

}  // namespace wick
