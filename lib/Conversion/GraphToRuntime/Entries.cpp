// A public function becomes straight-line calls through `ew_host`.
#include "lib/Conversion/GraphToRuntime/AbiBuilder.h"
#include "lib/Dense/GraphViews.h"

#include "llvm/ADT/TypeSwitch.h"

namespace edgewise {
namespace {

static_assert(static_cast<int>(graph::ArrayKind::SourceOrigins) == EW_ARRAY_SOURCE_ORIGINS);
static_assert(static_cast<int>(graph::Key::Origin) == EW_COUNT_ORIGIN_EDGES);
static_assert(EW_SELECT_IN_EDGES + static_cast<int>(graph::Selection::Pairs) == EW_SELECT_PAIRS);

using Buffer = AbiBuilder::Buffer;

class EntryBuilder {
public:
  EntryBuilder(AbiBuilder &builder, func::FuncOp function, bool isForGpu)
      : builder(builder), function(function), isForGpu(isForGpu),
        results(function.front().getTerminator()->getOperands()) {
    for (Value &result : results)
      while (auto stored = result.getDefiningOp<graph::InMemoryOp>())
        result = stored.getInput();
  }

  FailureOr<StringAttr> build() {
    LLVM::LLVMFuncOp entry = builder.addFunction("entry");
    host = entry.getArgument(0);
    for (BlockArgument argument : function.getArguments())
      buffers[argument] = builder.loadBuffer(entry.getArgument(1), argument.getArgNumber());
    for (Operation &op : function.front()) {
      builder.setLoc(op.getLoc());
      if (failed(lower(&op)))
        return failure();
      for (Value data : releasedAfter.lookup(&op))
        call(offsetof(ew_host, release), {}, data);
    }
    return entry.getSymNameAttr();
  }

private:
  Value call(size_t member, Type result, ValueRange operands) {
    SmallVector<Value> all{builder.load(builder.pointerType(), host, member), host};
    llvm::append_range(all, operands);
    auto type =
        LLVM::LLVMFunctionType::get(result ? result : LLVM::LLVMVoidType::get(builder.getContext()),
                                    llvm::to_vector(ValueRange(all).drop_front().getTypes()));
    return LLVM::CallOp::create(builder, type, all).getResult();
  }
  Value data(Value value) const { return buffers.at(value).data; }
  Value rows(Value value) const { return buffers.at(value).rows; }
  Value count(Value graph, graph::Key key) {
    return call(offsetof(ew_host, graph_count), builder.getI64Type(),
                {data(graph), builder.word(static_cast<int64_t>(key))});
  }

  Buffer array(Value graph, graph::ArrayKind kind) {
    Value pointer = call(offsetof(ew_host, graph_array), builder.pointerType(),
                         {data(graph), builder.word(static_cast<int64_t>(kind))});
    if (std::optional<graph::Key> key = countOf(kind))
      return {pointer, count(graph, *key)};
    return {pointer,
            LLVM::AddOp::create(builder, count(graph, graph::Key::Destination), builder.word(1))};
  }

  void derive(Operation *op, int64_t how, ValueRange ids = {}) {
    auto idsAt = [&](size_t index) {
      return index < ids.size() ? data(ids[index]) : builder.null();
    };
    buffers[op->getResult(0)] = {call(offsetof(ew_host, derive_graph), builder.pointerType(),
                                      {data(op->getOperand(0)), builder.word(how), idsAt(0),
                                       idsAt(1), ids.empty() ? builder.word(0) : rows(ids[0])}),
                                 {}};
  }

  Value bitsOf(Value tensor) { return builder.word(8 * byteSize(elementOf(tensor))); }

  void nameRows(Value result, Value graph, Value ids, Value length) {
    buffers[result] = {call(offsetof(ew_host, graph_with_origins), builder.pointerType(),
                            {graph, bitsOf(ids), data(ids), rows(ids), numbers.at(length)}),
                       {}};
  }

  void lowerSample(graph::SampleOp op) {
    Value weights = op.getWeights();
    buffers[op] = {
        call(offsetof(ew_host, sample_block), builder.pointerType(),
             {data(op.getGraph()), data(op.getNodes()), rows(op.getNodes()),
              builder.word(op.getFanoutAttr().getInt()), builder.word(op.getReplace()),
              weights ? data(weights) : builder.null(), weights ? bitsOf(weights) : builder.word(0),
              readWord(data(op.getSeed())), builder.word(op.getStreamAttr().getInt())}),
        {}};
  }

  /// Whether it only changes the type of a dense tensor's first axis.
  static bool isRetyping(Operation *op) {
    auto conversion = dyn_cast<graph::ConvertArraysOp>(op);
    if (!conversion || conversion.getFrom() != graph::SparseLayout::Dense ||
        conversion.getTo() != graph::SparseLayout::Dense || !llvm::is_sorted(conversion.getAxes()))
      return false;
    ArrayRef from = cast<ShapedType>(conversion.getValues().getType()).getShape(),
             to = cast<ShapedType>(conversion.getNewValues().getType()).getShape();
    return !from.empty() && from.size() == conversion.getSizes().size() &&
           from.size() == to.size() && from.drop_front() == to.drop_front();
  }

  static Operation *lastUser(Value value) {
    Operation *last = value.getDefiningOp();
    for (Operation *user : value.getUsers()) {
      bool isView = isa<graph::AdjacencyOp, graph::InMemoryOp>(user) || isRetyping(user);
      Operation *end = isView ? lastUser(user->getResult(0)) : user;
      if (last->isBeforeInBlock(end))
        last = end;
    }
    return last;
  }

  Value resultMemory(size_t index, Value rowCount) {
    return call(offsetof(ew_host, result), builder.pointerType(), {builder.word(index), rowCount});
  }

  /// A result is computed in the caller's memory, and anything else in the workspace.
  void allocate(Value tensor, Value rowCount) {
    if (!hasRows(tensor))
      rowCount = builder.word(1);
    auto returned = llvm::find(results, tensor);
    if (returned != results.end()) {
      placedResults.insert(returned - results.begin());
      buffers[tensor] = {resultMemory(returned - results.begin(), rowCount), rowCount};
      return;
    }
    Value pointer = call(offsetof(ew_host, allocate), builder.pointerType(),
                         {rowCount, builder.word(rowBytes(tensor))});
    buffers[tensor] = {pointer, rowCount};
    releasedAfter[lastUser(tensor)].push_back(pointer);
  }

  template <typename Launch>
  LogicalResult lowerLaunch(Launch launch) {
    if (std::is_same_v<Launch, graph::DeviceLaunchOp> != isForGpu)
      return launch.emitOpError("cannot run in a module for ") << (isForGpu ? "a GPU" : "the CPU");
    FailureOr<StringAttr> kernel = addKernel(builder, launch);
    if (failed(kernel))
      return failure();
    for (auto [output, rowCount] : llvm::zip(launch.getOutputs(), launch.getRows()))
      allocate(output, numbers.at(rowCount));
    SmallVector<Value> words;
    auto add = [&](Buffer buffer) { words.append({buffer.data, buffer.rows}); };
    for (Value input : launch.getInputs()) {
      if (auto matrix = input.getDefiningOp<graph::AdjacencyOp>()) {
        add(array(matrix.getGraph(), graph::ArrayKind::CscOffsets));
        add(array(matrix.getGraph(), graph::ArrayKind::CscSources));
        add(buffers.at(matrix.getValues()));
        add({builder.null(), count(matrix.getGraph(), graph::Key::Source)});
      } else {
        add(buffers.at(input));
      }
    }
    SmallVector<AbiBuilder::Word> totals;
    for (int64_t index : launch.getTotals().value_or(ArrayRef<int64_t>())) {
      Value total = launch.getResult(index);
      totals.append(
          {std::ssize(words) / 2 + index, 8 * byteSize(elementOf(total)), widthOf(total)});
    }
    for (Value output : launch.getOutputs())
      add(buffers.at(output));
    Value extent = launch.getExtent();
    bool overGraph = extent && !extent.getType().isIndex();
    SmallVector<Value> operands{builder.addressOf(*kernel), builder.spill(words),
                                overGraph ? data(extent) : builder.null(),
                                extent && !overGraph ? numbers.at(extent) : builder.word(0)};
    if (!isForGpu && totals.empty()) {
      call(offsetof(ew_host, launch), {}, operands);
      return success();
    }
    operands.append(
        {builder.word(words.size() / 2),
         totals.empty() ? builder.null() : builder.addressOf(builder.addWords("totals", totals)),
         builder.word(totals.size() * sizeof(int64_t) / sizeof(ew_total))});
    call(isForGpu ? offsetof(ew_host, launch_on_device) : offsetof(ew_host, launch_with_totals), {},
         operands);
    return success();
  }

  void lowerProduct(Value result, const MatrixProduct &product) {
    allocate(result, rows(product.rows));
    Value m = LLVM::MulOp::create(builder, rows(result), builder.word(product.m));
    call(offsetof(ew_host, matmul), {},
         {builder.word(elementOf(result).getIntOrFloatBitWidth()), m, builder.word(product.n),
          builder.word(product.k), data(product.rows), data(product.matrix),
          builder.word(product.transposed), data(result)});
  }

  void lowerOuterTotal(graph::OuterTotalOp op) {
    allocate(op, {});
    auto terms = static_cast<int64_t>(op.getTerms());
    Value k = LLVM::MulOp::create(builder, rows(op.getLhs()), builder.word(terms));
    call(offsetof(ew_host, outer_total), {},
         {builder.word(op.getType().getElementTypeBitWidth()),
          builder.word(widthOf(op.getLhs()) / terms), builder.word(widthOf(op.getRhs()) / terms), k,
          data(op.getLhs()), data(op.getRhs()), data(op)});
  }

  /// Those that the runtime is yet to write are zero, and stay so if it fails.
  Value spillBuffers(ValueRange tensors) {
    SmallVector<Value> words;
    for (Value tensor : tensors) {
      Buffer buffer = buffers.lookup_or(tensor, Buffer{builder.null(), builder.word(0)});
      words.append({buffer.data, buffer.rows});
    }
    return builder.spill(words);
  }

  /// Pointers to an `ew_sparse_arrays` and to two of its members.
  struct SparseArrays {
    Value whole, pattern, values;
  };
  SparseArrays spillSparse(graph::SparseLayout layout, ValueRange sizes, ValueRange pattern,
                           ValueRange values) {
    Value shape =
        builder.spill(llvm::map_to_vector(sizes, [&](Value size) { return numbers.at(size); }));
    Value patternBuffers = spillBuffers(pattern), valuesBuffer = spillBuffers(values);
    return {builder.spill({builder.word(static_cast<int64_t>(layout)), builder.word(sizes.size()),
                           shape,
                           builder.word(pattern.empty() ? 0 : 8 * byteSize(elementOf(pattern[0]))),
                           builder.word(pattern.size()), patternBuffers,
                           values.empty() ? builder.null()
                                          : builder.addressOf(addTypes(builder, values.getTypes())),
                           valuesBuffer}),
            patternBuffers, valuesBuffer};
  }

  void requireEqual(Value actual, Value expected, StringRef rule) {
    call(offsetof(ew_host, require_equal), {},
         {actual, expected, builder.addressOf(builder.addString(rule))});
  }

  /// The result is a view, whose type kernels trust.
  void lowerRetyping(graph::ConvertArraysOp op) {
    Value source = op.getValues(), result = op.getNewValues();
    for (auto [size, extent] :
         llvm::zip(op.getSizes(), cast<ShapedType>(source.getType()).getShape()))
      requireEqual(numbers.at(size),
                   ShapedType::isDynamic(extent) ? rows(source) : builder.word(extent),
                   "a size of the converted values");
    Value length = numbers.at(op.getSizes()[0]);
    if (!hasRows(result))
      requireEqual(length, builder.word(cast<ShapedType>(result.getType()).getDimSize(0)),
                   "the rows of the converted values");
    Buffer view{data(source), hasRows(result) ? length : builder.word(1)};
    buffers[result] = view;
  }

  void lowerConversion(graph::ConvertArraysOp op) {
    if (isRetyping(op))
      return lowerRetyping(op);
    SparseArrays from = spillSparse(op.getFrom(), op.getSizes(), op.getPattern(), op.getValues());
    SparseArrays to =
        spillSparse(op.getTo(), op.getResultSizes(), op.getResultPattern(), op.getNewValues());
    Value axes = builder.addressOf(
        builder.addWords("axes", llvm::to_vector_of<AbiBuilder::Word>(op.getAxes())));
    if (op.getAt().empty())
      call(offsetof(ew_host, convert_sparse), {},
           {from.whole, axes, to.whole, builder.word(op.getKeepDuplicates())});
    else
      call(offsetof(ew_host, mask_sparse), {}, {from.whole, axes, to.whole});
    for (auto [index, array] : llvm::enumerate(op.getNewPattern()))
      buffers[array] = builder.loadBuffer(to.pattern, index);
    buffers[op.getNewValues()] = builder.loadBuffer(to.values, 0);
    for (Value result : op.getResults())
      releasedAfter[lastUser(result)].push_back(data(result));
  }

  Value constantMemory(DenseElementsAttr elements) {
    Value address = builder.addressOf(builder.addElements(elements));
    if (!isForGpu)
      return address;
    return call(offsetof(ew_host, device_constant), builder.pointerType(),
                {address, builder.word(elements.size() * byteSize(elements.getElementType()))});
  }

  Value wordMemory(Value word) {
    return isForGpu ? call(offsetof(ew_host, device_word), builder.pointerType(), word)
                    : builder.spill(word);
  }

  Value readWord(Value memory) {
    return isForGpu ? call(offsetof(ew_host, read_word), builder.getI64Type(), memory)
                    : builder.load(builder.getI64Type(), memory, 0);
  }

  void lowerConstant(arith::ConstantOp constant) {
    if (auto elements = dyn_cast<DenseElementsAttr>(constant.getValue()))
      buffers[constant] = {constantMemory(elements), builder.word(1)};
    else if (auto number = dyn_cast<IntegerAttr>(constant.getValue()))
      numbers[constant] = builder.word(number.getValue().getSExtValue());
  }

  void lowerReturn() {
    for (auto [index, result] : llvm::enumerate(results)) {
      if (placedResults.contains(index))
        continue;
      call(offsetof(ew_host, copy), {},
           {resultMemory(index, rows(result)), data(result), rows(result),
            builder.word(rowBytes(result))});
    }
  }

  LogicalResult lower(Operation *op) {
    if (auto launch = dyn_cast<graph::LaunchOp>(op))
      return lowerLaunch(launch);
    if (auto launch = dyn_cast<graph::DeviceLaunchOp>(op))
      return lowerLaunch(launch);
    if (isa<graph::OuterTotalOp>(op) && !isForGpu)
      return op->emitOpError("cannot run in a module for the CPU");
    if (isa<graph::SampleOp>(op) && isForGpu)
      return op->emitOpError("runs only on the CPU; sample there, and copy the blocks to the GPU");
    if (isInitializer(op) || isa<graph::AdjacencyOp>(op))
      return success();
    if (auto product =
            op->getNumResults() == 1 ? MatrixProduct::match(op->getResult(0)) : std::nullopt) {
      lowerProduct(op->getResult(0), *product);
      return success();
    }
    if (isComputation(op) || isa<graph::KernelOp>(op))
      return op->emitOpError("needs a function first; run --convert-graph-to-sparse after "
                             "--graph-fuse, or run --convert-graph-to-loops");

    TypeSwitch<Operation *>(op)
        .Case([&](arith::ConstantOp op) { lowerConstant(op); })
        .Case([&](func::ReturnOp) { lowerReturn(); })
        .Case([&](tensor::DimOp op) { numbers[op] = rows(op.getSource()); })
        .Case([&](arith::IndexCastOp op) { numbers[op] = numbers.lookup(op.getIn()); })
        .Case([&](tensor::ExtractOp op) { numbers[op] = readWord(data(op.getTensor())); })
        .Case([&](tensor::FromElementsOp op) {
          buffers[op] = {wordMemory(numbers.at(op.getElements()[0])), builder.word(1)};
        })
        .Case([&](graph::OuterTotalOp op) { lowerOuterTotal(op); })
        .Case([&](graph::CountOp op) { numbers[op] = count(op.getGraph(), op.getKey()); })
        .Case([&](graph::ArrayOp op) { buffers[op] = array(op.getGraph(), op.getKind()); })
        .Case([&](graph::ReverseOp op) { derive(op, EW_DERIVE_REVERSE); })
        .Case([&](graph::AddSelfLoopsOp op) { derive(op, EW_DERIVE_SELF_LOOPS); })
        .Case([&](graph::ByOriginOp op) { derive(op, EW_DERIVE_BY_ORIGIN); })
        .Case([&](graph::DistinctPairsOp op) { derive(op, EW_DERIVE_DISTINCT_PAIRS); })
        .Case([&](graph::NumberPairsOp op) { derive(op, EW_DERIVE_NUMBERED_PAIRS); })
        .Case([&](graph::WithOriginsOp op) {
          nameRows(op, data(op.getGraph()), op.getIds(), op.getLength());
        })
        .Case(
            [&](graph::FromIdsOp op) { nameRows(op, builder.null(), op.getIds(), op.getLength()); })
        .Case([&](graph::SampleOp op) { lowerSample(op); })
        .Case([&](graph::InMemoryOp op) {
          buffers.try_emplace(op, Buffer(buffers.at(op.getInput())));
        })
        .Case([&](graph::SelectEdgesOp op) {
          derive(op, EW_SELECT_IN_EDGES + static_cast<int64_t>(op.getSelection()), op.getIds());
        })
        .Case([&](graph::FromCooOp op) {
          buffers[op] = {call(offsetof(ew_host, graph_from_coo), builder.pointerType(),
                              {builder.word(op.getType().getIdType().getWidth()), data(op.getSrc()),
                               data(op.getDst()), rows(op.getSrc()), numbers.at(op.getNumSrc()),
                               numbers.at(op.getNumDst())}),
                         {}};
        })
        .Case([&](graph::ConvertArraysOp op) { lowerConversion(op); })
        .Case([&](graph::CheckArraysOp op) {
          call(offsetof(ew_host, check_sparse), {},
               spillSparse(op.getLayout(), op.getSizes(), op.getPattern(), {}).whole);
        })
        .Case([&](graph::RequireEqualOp op) {
          requireEqual(numbers.at(op.getActual()), numbers.at(op.getExpected()), op.getRule());
        });
    return success();
  }

  AbiBuilder &builder;
  func::FuncOp function;
  bool isForGpu;
  SmallVector<Value> results;
  Value host;
  /// Tensors and graphs; and indices and integers, as i64.
  DenseMap<Value, Buffer> buffers;
  DenseMap<Value, Value> numbers;
  DenseSet<size_t> placedResults;
  DenseMap<Operation *, SmallVector<Value>> releasedAfter;
};

} // namespace

FailureOr<StringAttr> addEntry(AbiBuilder &builder, func::FuncOp function, bool isForGpu) {
  if (failed(verifyDataflowForm(function)))
    return failure();
  return EntryBuilder(builder, function, isForGpu).build();
}

} // namespace edgewise
