// The syntax of message, reduce and apply regions, and the builtins that stand for them.
#include "dialects/graph/OpSupport.h"

using namespace mlir;

namespace edgewise::graph {
namespace {

struct Builtin {
  StringRef name;
  SMLoc position;
};

/// Parses `name` or `[name, ...]`, and leaves `builtins` empty where a region stands instead.
ParseResult parseBuiltins(OpAsmParser &parser, SmallVectorImpl<Builtin> &builtins) {
  Builtin builtin{{}, parser.getCurrentLocation()};
  if (succeeded(parser.parseOptionalKeyword(&builtin.name))) {
    builtins.push_back(builtin);
    return success();
  }
  return parser.parseCommaSeparatedList(OpAsmParser::Delimiter::OptionalSquare, [&] {
    builtins.push_back({{}, parser.getCurrentLocation()});
    return parser.parseKeyword(&builtins.back().name);
  });
}

FailureOr<Value> buildMessage(OpAsmParser &parser, OpBuilder &builder, Builtin builtin,
                              ArrayRef<ValueRange> rows) {
  auto emitError = [&] {
    return parser.emitError(builtin.position) << "builtin '" << builtin.name << "' ";
  };
  const SmallVector<StringRef> letters{"u", "v", "e"};
  const SmallVector<StringRef> groups{"src", "dst", "edge"};

  SmallVector<StringRef> words;
  builtin.name.split(words, '_');
  std::optional<BinaryKind> kind = words.size() == 3 ? symbolizeBinaryKind(words[1]) : std::nullopt;
  bool isCopy = words.size() == 2 && words[0] == "copy";
  words.erase(words.begin() + (kind ? 1 : 0));
  if ((!kind && !isCopy) ||
      !llvm::all_of(words, [&](StringRef word) { return llvm::is_contained(letters, word); }))
    return emitError() << "is unknown: expected copy_<a> or <a>_<op>_<b>, with a and b from u, v "
                          "and e, and op from add, sub, mul, div and dot";

  SmallVector<Value> operands;
  for (StringRef word : words) {
    size_t group = llvm::find(letters, word) - letters.begin();
    if (rows[group].empty())
      return emitError() << "needs an operand in " << groups[group] << "(...)";
    operands.push_back(rows[group].front());
  }
  if (isCopy)
    return operands[0];
  FailureOr<RankedTensorType> type =
      BinaryOp::inferType(*kind, cast<RankedTensorType>(operands[0].getType()),
                          cast<RankedTensorType>(operands[1].getType()), emitError);
  if (failed(type))
    return failure();
  return Value(BinaryOp::create(builder, parser.getEncodedSourceLoc(builtin.position), *type, *kind,
                                operands[0], operands[1]));
}

} // namespace

ParseResult parseFunction(OpAsmParser &parser, Region &region) {
  SmallVector<OpAsmParser::Argument> arguments;
  if (parser.parseArgumentList(arguments, OpAsmParser::Delimiter::Paren, /*allowType=*/true))
    return failure();
  return parser.parseRegion(region, arguments);
}

void printFunction(OpAsmPrinter &printer, Operation *, Region &region) {
  printer << "(";
  llvm::interleaveComma(region.getArguments(), printer,
                        [&](BlockArgument argument) { printer.printRegionArgument(argument); });
  printer << ") ";
  printer.printRegion(region, /*printEntryBlockArgs=*/false);
}

ParseResult parseMessage(OpAsmParser &parser, Region &region, TypeRange src, TypeRange dst,
                         TypeRange edge) {
  SMLoc position = parser.getCurrentLocation();
  SmallVector<Builtin> builtins;
  if (parseBuiltins(parser, builtins))
    return failure();
  if (builtins.empty())
    return parseFunction(parser, region);

  Location loc = parser.getEncodedSourceLoc(position);
  Block &block = region.emplaceBlock();
  for (Type type : llvm::concat<Type>(src, dst, edge)) {
    if (!isRowsType(type))
      return parser.emitError(position, "operands need a dynamic first axis, static other axes "
                                        "and a supported element type, got ")
             << type;
    block.addArgument(rowType(type), loc);
  }
  ValueRange rows = block.getArguments();
  OpBuilder builder(parser.getContext());
  builder.setInsertionPointToEnd(&block);
  SmallVector<Value> messages;
  for (Builtin builtin : builtins) {
    FailureOr<Value> message =
        buildMessage(parser, builder, builtin,
                     {rows.take_front(src.size()), rows.slice(src.size(), dst.size()),
                      rows.take_back(edge.size())});
    if (failed(message))
      return failure();
    messages.push_back(*message);
  }
  YieldOp::create(builder, loc, messages);
  return success();
}

void printMessage(OpAsmPrinter &printer, Operation *op, Region &region, TypeRange, TypeRange,
                  TypeRange) {
  printFunction(printer, op, region);
}

ParseResult parseReduce(OpAsmParser &parser, Region &region, Region &message) {
  SMLoc position = parser.getCurrentLocation();
  SmallVector<Builtin> builtins;
  if (parseBuiltins(parser, builtins))
    return failure();
  if (builtins.empty())
    return parseFunction(parser, region);

  if (message.empty() || message.front().empty() || !isa<YieldOp>(message.front().back()) ||
      !llvm::all_of(message.front().back().getOperandTypes(), isRowType))
    return parser.emitError(position, "needs a message region that yields static tensors");
  TypeRange messages = message.front().back().getOperandTypes();
  if (messages.size() != 1 && messages.size() != builtins.size())
    return parser.emitError(position, "needs one message, or one for each reducer, got ")
           << messages.size() << " messages for " << builtins.size() << " reducers";

  Location loc = parser.getEncodedSourceLoc(position);
  Block &block = region.emplaceBlock();
  for (Type type : messages)
    block.addArgument(rowsType(type), loc);
  OpBuilder builder(parser.getContext());
  builder.setInsertionPointToEnd(&block);
  SmallVector<Value> results;
  for (auto [index, builtin] : llvm::enumerate(builtins)) {
    std::optional<Reducer> reducer = symbolizeReducer(builtin.name);
    if (!reducer)
      return parser.emitError(builtin.position, "builtin '")
             << builtin.name << "' is unknown: expected sum, mean, max, min or prod";
    Value mailbox = block.getArgument(index % messages.size());
    results.push_back(AggregateOp::create(builder, parser.getEncodedSourceLoc(builtin.position),
                                          rowType(mailbox.getType()), *reducer, mailbox));
  }
  YieldOp::create(builder, loc, results);
  return success();
}

void printReduce(OpAsmPrinter &printer, Operation *op, Region &region, Region &) {
  printFunction(printer, op, region);
}

} // namespace edgewise::graph
