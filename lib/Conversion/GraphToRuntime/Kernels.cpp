// The runtime calls a kernel with an array of buffers and a block; its function takes memrefs.
#include "lib/Conversion/GraphToRuntime/AbiBuilder.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace edgewise {
namespace {

static_assert(offsetof(ew_block, row_scratch) == kBlockCounts * sizeof(int64_t) &&
              sizeof(ew_block) == (kBlockCounts + kBlockPointers) * sizeof(int64_t));
static_assert(static_cast<int>(graph::Traversal::Csc) == EW_TRAVERSE_CSC);

/// A lowered sparse matrix is its offsets, coordinates and values, and then their sizes.
constexpr size_t kSparseArrays = 3;

Value castTo(AbiBuilder &builder, Type type, Value value) {
  return UnrealizedConversionCastOp::create(builder, type, value).getResult(0);
}

Value buildMemRef(AbiBuilder &builder, const LLVMTypeConverter &converter, MemRefType type,
                  AbiBuilder::Buffer buffer) {
  Location loc = builder.getLoc();
  auto descriptor = MemRefDescriptor::poison(builder, loc, converter.convertType(type));
  descriptor.setAllocatedPtr(builder, loc, buffer.data);
  descriptor.setAlignedPtr(builder, loc, buffer.data);
  descriptor.setConstantOffset(builder, loc, 0);
  int64_t stride = 1;
  for (int64_t axis = type.getRank() - 1; axis >= 0; --axis) {
    descriptor.setConstantStride(builder, loc, axis, stride);
    if (type.isDynamicDim(axis)) {
      descriptor.setSize(builder, loc, axis, buffer.rows);
    } else {
      descriptor.setConstantSize(builder, loc, axis, type.getDimSize(axis));
      stride *= type.getDimSize(axis);
    }
  }
  return castTo(builder, type, descriptor);
}

/// Upstream's storage specifier. The buffer in its place holds the number of columns.
Value buildSpecifier(AbiBuilder &builder, Type type, ArrayRef<AbiBuilder::Buffer> buffers) {
  Value rows = LLVM::SubOp::create(builder, buffers[0].rows, builder.word(1));
  Value specifier = LLVM::ZeroOp::create(builder, type);
  auto set = [&](int64_t group, int64_t index, Value size) {
    specifier = LLVM::InsertValueOp::create(builder, specifier, size, ArrayRef{group, index});
  };
  set(0, 0, rows);
  set(0, 1, buffers[kSparseArrays].rows);
  for (size_t array = 0; array < kSparseArrays; ++array)
    set(1, array, buffers[array].rows);
  return specifier;
}

} // namespace

FailureOr<StringAttr> addKernel(AbiBuilder &builder, graph::LaunchOp launch) {
  graph::ScheduleAttr schedule = launch.getSchedule();
  size_t numBuffers = launch.getNumResults();
  for (Value input : launch.getInputs())
    numBuffers += input.getDefiningOp<graph::AdjacencyOp>() ? kSparseArrays + 1 : 1;
  size_t numFields =
      schedule.getTraversal() == graph::Traversal::Once ? 0 : kBlockCounts + kBlockPointers;
  auto callee = builder.symbols.lookup<func::FuncOp>(launch.getCallee());
  if (!callee || callee.getNumArguments() != numBuffers + numFields ||
      !llvm::all_of(callee.getArgumentTypes(),
                    llvm::IsaPred<MemRefType, LLVM::LLVMStructType, IndexType>))
    return launch.emitOpError(
        "needs a callee that takes its buffers as memrefs; lower sparse tensors first");

  OpBuilder::InsertionGuard guard(builder);
  LLVM::LLVMFuncOp run = builder.addFunction((callee.getName() + "_run").str());
  LLVMTypeConverter converter(builder.getContext());
  SmallVector<AbiBuilder::Buffer> buffers;
  SmallVector<Value> arguments;
  for (auto [index, type] : llvm::enumerate(callee.getArgumentTypes())) {
    size_t fieldOffset = (index - numBuffers) * sizeof(int64_t);
    if (type.isIndex()) {
      arguments.push_back(castTo(
          builder, type, builder.load(builder.getI64Type(), run.getArgument(1), fieldOffset)));
      continue;
    }
    // The callee views scratch through sizes of its own, so that memref's size goes unread.
    buffers.push_back(index < numBuffers
                          ? builder.loadBuffer(run.getArgument(0), index)
                          : AbiBuilder::Buffer{builder.load(builder.pointerType(),
                                                            run.getArgument(1), fieldOffset),
                                               builder.word(std::numeric_limits<int64_t>::max())});
    auto memref = dyn_cast<MemRefType>(type);
    arguments.push_back(
        memref ? buildMemRef(builder, converter, memref, buffers.back())
               : buildSpecifier(builder, type, ArrayRef(buffers).take_back(kSparseArrays + 1)));
  }
  func::CallOp::create(builder, callee, arguments);

  return builder.addWords((callee.getName() + "_info").str(),
                          {run.getSymNameAttr(), static_cast<int64_t>(schedule.getTraversal()),
                           schedule.getSweeps(), schedule.getBlockRows(), schedule.getBlockEdges(),
                           schedule.getSegmentEdges(), schedule.getRowBytes(),
                           schedule.getEdgeBytes(), schedule.getPartialBytes()});
}

} // namespace edgewise
