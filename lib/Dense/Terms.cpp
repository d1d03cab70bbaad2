#include "lib/Dense/Terms.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace edgewise {
namespace {

bool isBroadcastOrTranspose(const Access &access, ArrayRef<int64_t> shape) {
  llvm::SmallDenseSet<unsigned> seen;
  for (auto [index, extent] : llvm::zip(access.map.getResults(), shapeOf(access.tensor))) {
    auto axis = dyn_cast<AffineDimExpr>(index);
    if (axis ? shape[axis.getPosition()] != extent || !seen.insert(axis.getPosition()).second
             : !isa<AffineConstantExpr>(index))
      return false;
  }
  return true;
}

/// The index into `from` of each element of `to`. Axes pair up in the smallest groups of equal
/// size, so that only an axis that really merges gets a division.
SmallVector<AffineExpr> reshapeIndices(ArrayRef<int64_t> from, ArrayRef<int64_t> to,
                                       MLIRContext *context) {
  SmallVector<AffineExpr> indices(from.size(), getAffineConstantExpr(0, context));
  for (size_t fromEnd = 0, toEnd = 0; fromEnd < from.size();) {
    size_t begin = fromEnd;
    int64_t fromSize = from[fromEnd++], toSize = 1;
    AffineExpr offset = getAffineConstantExpr(0, context);
    while (fromSize != toSize) {
      if (fromSize < toSize) {
        fromSize *= from[fromEnd++];
        continue;
      }
      if (to[toEnd] != 1)
        offset = offset * to[toEnd] + getAffineDimExpr(toEnd, context);
      toSize *= to[toEnd++];
    }
    for (size_t axis = begin; axis < fromEnd; ++axis) {
      fromSize /= from[axis];
      AffineExpr index = offset.floorDiv(fromSize);
      indices[axis] = axis == begin ? index : index % from[axis];
    }
  }
  return indices;
}

} // namespace

Type computeType(Type type) {
  if (isa<Float16Type, BFloat16Type>(type))
    return Float32Type::get(type.getContext());
  return type.isIndex() ? IntegerType::get(type.getContext(), 64) : type;
}

Access TermBuilder::overUsedAxes(ArrayRef<int64_t> shape, ArrayRef<Access> inputs,
                                 ArrayRef<unsigned> reducedAxes, BuildFn build) {
  MLIRContext *context = builder.getContext();
  SmallVector<AffineExpr> loopOfAxis(shape.size(), builder.getAffineConstantExpr(0)), storedAxes;
  Shape stored;
  for (unsigned axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1 || llvm::is_contained(reducedAxes, axis) ||
        llvm::none_of(inputs, [&](const Access &input) { return input.usesLoop(axis); }))
      continue;
    loopOfAxis[axis] = builder.getAffineDimExpr(stored.size());
    storedAxes.push_back(builder.getAffineDimExpr(axis));
    stored.push_back(shape[axis]);
  }
  for (auto [position, axis] : llvm::enumerate(reducedAxes))
    loopOfAxis[axis] = builder.getAffineDimExpr(stored.size() + position);
  auto loops = AffineMap::get(stored.size() + reducedAxes.size(), 0, loopOfAxis, context);
  Value tensor =
      build(stored,
            llvm::map_to_vector(inputs, [&](const Access &input) { return input.through(loops); }));
  return {tensor, AffineMap::get(shape.size(), 0, storedAxes, context)};
}

SmallVector<Term> TermBuilder::onCommonRows(ArrayRef<Term> terms) {
  SmallVector<Term> result(terms);
  if (llvm::any_of(terms, [](const Term &term) { return term.onEdges; }))
    for (Term &term : result)
      if (hasRows(term.access.tensor))
        term = toEdges(term);
  return result;
}

Term TermBuilder::splat(TypedAttr value, ArrayRef<int64_t> shape) {
  return {constant(value, shape.size()), Shape(shape), false, {}};
}

Term TermBuilder::iota(ArrayRef<int64_t> shape, unsigned axis) {
  Value indices = arith::ConstantOp::create(
      builder, loc, builder.getI64TensorAttr(llvm::to_vector(llvm::seq<int64_t>(shape[axis]))));
  return reindex(Term::whole(indices), shape, builder.getAffineDimExpr(axis));
}

Term TermBuilder::reindex(const Term &term, ArrayRef<int64_t> shape, ArrayRef<AffineExpr> indices) {
  if (sizeOf(shape) == 0)
    return zeros(term.element(), shape);
  MLIRContext *context = builder.getContext();
  SmallVector<AffineExpr> axes;
  for (auto [axis, extent] : llvm::enumerate(shape))
    axes.push_back(extent == 1 ? builder.getAffineConstantExpr(0) : builder.getAffineDimExpr(axis));
  Access access = term.access.through(AffineMap::get(shape.size(), 0, indices, context))
                      .through(AffineMap::get(shape.size(), 0, axes, context));
  access.map = simplifyAffineMap(access.map);
  if (!isBroadcastOrTranspose(access, shape))
    access =
        overUsedAxes(shape, access, {}, [&](ArrayRef<int64_t> stored, ArrayRef<Access> inputs) {
          return copy(stored, inputs[0]);
        });
  return {access, Shape(shape), term.onEdges, {}};
}

Term TermBuilder::broadcast(const Term &term, ArrayRef<int64_t> shape) {
  SmallVector<AffineExpr> indices;
  for (auto [axis, extent] : llvm::enumerate(term.shape))
    indices.push_back(extent == 1
                          ? builder.getAffineConstantExpr(0)
                          : builder.getAffineDimExpr(axis + shape.size() - term.shape.size()));
  return reindex(term, shape, indices);
}

Term TermBuilder::reshape(const Term &term, ArrayRef<int64_t> shape) {
  if (sizeOf(shape) == 0)
    return zeros(term.element(), shape);
  return reindex(term, shape, reshapeIndices(term.shape, shape, builder.getContext()));
}

Term TermBuilder::slice(const Term &term, ArrayRef<int64_t> offsets, ArrayRef<int64_t> sizes,
                        ArrayRef<int64_t> strides) {
  SmallVector<AffineExpr> indices;
  for (auto [axis, offset, stride] : llvm::enumerate(offsets, strides))
    indices.push_back(builder.getAffineDimExpr(axis) * stride + offset);
  return reindex(term, sizes, indices);
}

Term TermBuilder::insert(const Term &term, const Term &into, ArrayRef<int64_t> offsets) {
  // Grows the term to the full extent of one axis after another.
  Term result = term;
  Shape corner(offsets), ones(offsets.size(), 1);
  for (unsigned axis = 0; axis < offsets.size(); ++axis) {
    auto part = [&](int64_t begin, int64_t end) {
      Shape sizes = result.shape;
      sizes[axis] = end - begin;
      corner[axis] = begin;
      return slice(into, corner, sizes, ones);
    };
    Term after = part(offsets[axis] + result.shape[axis], into.shape[axis]);
    Term before = part(0, offsets[axis]);
    result = join(axis, {before, result, after});
  }
  return result;
}

Term TermBuilder::interleave(const Term &term, const Term &into, ArrayRef<int64_t> offsets,
                             ArrayRef<int64_t> strides) {
  Term isWritten = splat(builder.getBoolAttr(true), into.shape);
  SmallVector<AffineExpr> indices;
  for (auto [axis, offset, size, stride] : llvm::enumerate(offsets, term.shape, strides)) {
    SmallVector<bool> written(into.shape[axis]);
    for (int64_t index = 0; index < size; ++index)
      written[offset + index * stride] = true;
    auto type = RankedTensorType::get({into.shape[axis]}, builder.getI1Type());
    Value mask =
        arith::ConstantOp::create(builder, loc, DenseElementsAttr::get(type, ArrayRef(written)));
    AffineExpr index = builder.getAffineDimExpr(axis);
    isWritten = combine(Combiner::andi, isWritten, reindex(Term::whole(mask), into.shape, index));
    // Elsewhere any index will do that is in range.
    indices.push_back((index - offset).floorDiv(stride) % size);
  }
  return apply<arith::SelectOp>({isWritten, reindex(term, into.shape, indices), into});
}

Term TermBuilder::join(unsigned axis, ArrayRef<Term> pieces) {
  Shape shape = pieces[0].shape;
  shape[axis] = 0;
  SmallVector<Term> filled;
  for (const Term &piece : pieces) {
    shape[axis] += piece.shape[axis];
    if (sizeOf(piece.shape) != 0)
      filled.push_back(piece);
  }
  if (filled.size() <= 1)
    return filled.empty() ? zeros(pieces[0].element(), shape) : filled[0];
  bool onEdges = false;
  SmallVector<Value> tensors;
  for (const Term &piece : onCommonRows(filled)) {
    tensors.push_back(materialize(piece));
    onEdges |= piece.onEdges;
  }
  return Term::whole(concat(axis, tensors), onEdges);
}

Term TermBuilder::apply(Type element, ArrayRef<Term> operands, ScalarFn scalar) {
  const Shape &shape = operands[0].shape;
  if (sizeOf(shape) == 0)
    return zeros(element, shape);
  bool onEdges = false;
  SmallVector<Access> inputs;
  for (const Term &operand : onCommonRows(operands)) {
    inputs.push_back(operand.access);
    onEdges |= operand.onEdges;
  }
  Access access =
      overUsedAxes(shape, inputs, {}, [&](ArrayRef<int64_t> stored, ArrayRef<Access> inputs) {
        return map(stored, element, inputs, scalar);
      });
  return {access, shape, onEdges, {}};
}

Term TermBuilder::combine(Combiner combiner, const Term &lhs, const Term &rhs) {
  if (splatOf(lhs.access.tensor) == identityOf(combiner, lhs.element()))
    return rhs;
  return apply(lhs.element(), {lhs, rhs}, [&](OpBuilder &b, Location loc, ValueRange values) {
    return arith::getReductionOp(combiner, b, loc, values[0], values[1]);
  });
}

Term TermBuilder::equal(const Term &lhs, const Term &rhs) {
  if (isa<FloatType>(lhs.element()))
    return compare<arith::CmpFOp>(arith::CmpFPredicate::OEQ, lhs, rhs);
  return compare<arith::CmpIOp>(arith::CmpIPredicate::eq, lhs, rhs);
}

Term TermBuilder::widen(const Term &term) {
  Type wide = computeType(term.element());
  return wide == term.element() ? term : convert<arith::ExtFOp>(wide, term);
}

Term TermBuilder::narrow(const Term &term, Type element) {
  if (computeType(element) == element || element.isIndex())
    return term;
  std::optional<DenseOp> extension = DenseOp::matchMap<arith::ExtFOp>(term.access.tensor);
  if (extension && elementOf(extension->inputs[0].tensor) == element)
    return {extension->inputs[0].through(term.access.map), term.shape, term.onEdges, {}};
  return convert<arith::TruncFOp>(element, term);
}

Term TermBuilder::reduce(Combiner combiner, const Term &term, ArrayRef<unsigned> allAxes) {
  if (sizeOf(term.shape) == 0)
    return splat(identityOf(combiner, term.element()), term.shape);
  SmallVector<unsigned> axes =
      llvm::filter_to_vector(allAxes, [&](unsigned axis) { return term.shape[axis] != 1; });
  if (axes.empty())
    return term;
  Shape reduced = llvm::map_to_vector<4>(axes, [&](unsigned axis) { return term.shape[axis]; });

  // Linalg finds a loop's extent in an operand, so a broadcast along a reduced axis must be real.
  SmallVector<Access> inputs{term.access};
  if (!llvm::all_of(axes, [&](unsigned axis) { return term.access.usesLoop(axis); }))
    inputs = {Access::whole(materialize(term))};
  else if (auto factors = DenseOp::matchMap<arith::MulFOp>(term.access.tensor);
           factors && combiner == Combiner::addf)
    inputs = {factors->inputs[0].through(term.access.map),
              factors->inputs[1].through(term.access.map)};
  Access access = overUsedAxes(
      term.shape, inputs, axes, [&](ArrayRef<int64_t> stored, ArrayRef<Access> inputs) {
        return inputs.size() == 2 ? product(stored, reduced, inputs[0], inputs[1])
                                  : reduction(combiner, stored, reduced, inputs[0]);
      });
  return {access, term.shape, term.onEdges, {}};
}

Term TermBuilder::reduceMailbox(Combiner combiner, const Term &term, bool first) {
  Term messages = toEdges(term);
  Access access = overUsedAxes(
      term.shape, messages.access, {}, [&](ArrayRef<int64_t> stored, ArrayRef<Access> inputs) {
        // Where it can, the reduction reads the tensor as it is, and the view stays lazy.
        if (sizeOf(stored) == widthOf(inputs[0].tensor)) {
          Value reduced =
              graph::ReduceOp::create(builder, loc, combiner, graph, inputs[0].tensor, first);
          return copy(stored, {reduced, inputs[0].map});
        }
        return Value(
            graph::ReduceOp::create(builder, loc, combiner, graph, copy(stored, inputs[0]), first));
      });
  return {access, term.shape, false, {}};
}

Term TermBuilder::degrees(ArrayRef<int64_t> shape) {
  return broadcast(Term::whole(graph::DegreesOp::create(builder, loc, graph)), shape);
}

Term TermBuilder::positions(ArrayRef<int64_t> shape) {
  Value edges = graph::EdgesOp::create(builder, loc, graph, graph::Key::Position);
  return broadcast(Term::whole(edges, /*onEdges=*/true), shape);
}

Term TermBuilder::toEdges(const Term &term) {
  if (term.onEdges)
    return term;
  Value stored = term.access.tensor;
  Value nodes = copy(shapeOf(stored), Access::whole(stored), count(graph::Key::Destination));
  Value edges = graph::GatherOp::create(builder, loc, graph, graph::Key::Destination, nodes);
  return {{edges, term.access.map}, term.shape, true, {}};
}

Value TermBuilder::materialize(const Term &term, Value rows) {
  return copy(term.shape, term.access, rows);
}

} // namespace edgewise
