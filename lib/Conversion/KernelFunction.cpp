#include "lib/Conversion/KernelFunction.h"

namespace edgewise {

Type storedType(Type element) {
  if (element.isInteger(1) || element.isBF16())
    return IntegerType::get(element.getContext(), 8 * byteSize(element));
  return element;
}

graph::ScheduleAttr runOnce(MLIRContext *context) {
  return graph::ScheduleAttr::get(context, graph::Traversal::Once, 0, 0, 0, 0, 0, 0, 0);
}

std::pair<graph::LaunchOp, KernelFunction>
createLaunch(OpBuilder &builder, Location loc, SymbolTable &symbols, graph::ScheduleAttr schedule,
             Value extent, ValueRange inputs, ValueRange rows, TypeRange resultTypes,
             function_ref<Type(Type)> memoryType) {
  SmallVector<Type> arguments(inputs.getTypes());
  llvm::append_range(arguments, resultTypes);
  for (Type &type : arguments)
    if (auto tensor = cast<RankedTensorType>(type); !tensor.getEncoding())
      type = MemRefType::get(tensor.getShape(), memoryType(tensor.getElementType()));
  if (schedule.getTraversal() != graph::Traversal::Once) {
    arguments.append(kBlockCounts, builder.getIndexType());
    arguments.append(kBlockPointers, MemRefType::get({ShapedType::kDynamic}, builder.getI8Type()));
  }

  auto function = func::FuncOp::create(loc, "kernel", builder.getFunctionType(arguments, {}));
  function.setPrivate();
  StringAttr name = symbols.insert(function);
  Block *body = function.addEntryBlock();
  auto bodyBuilder = OpBuilder::atBlockEnd(body);
  func::ReturnOp::create(bodyBuilder, loc);

  auto launch = graph::LaunchOp::create(builder, loc, resultTypes, FlatSymbolRefAttr::get(name),
                                        schedule, extent, inputs, rows, /*totals=*/nullptr);
  ValueRange all = body->getArguments();
  return {launch,
          {function, all.take_front(inputs.size()), all.slice(inputs.size(), resultTypes.size()),
           all.drop_front(inputs.size() + resultTypes.size())}};
}

} // namespace edgewise
